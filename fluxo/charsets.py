"""Bytes as text, under the charset labels that mail and the web really use (the WHATWG's table)."""

import codecs
from contextlib import suppress
from functools import lru_cache
from typing import Literal

import webencodings

# Python's codecs that are no character sets; some take quadratic time.
NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined")


@lru_cache(maxsize=128)
def codec_of(label: str | None) -> str | None:
    """Return the name of Python's codec for a label, or None if the label is unknown."""
    label = (label or "").strip().lower()
    if "ascii" in label:  # said by senders who gave it no thought, and whose other characters are UTF-8
        return "utf-8"
    if (encoding := webencodings.lookup(label)) and encoding.name not in ("replacement", "x-user-defined"):
        # The standard decodes GBK as its superset.
        return "gb18030" if encoding.name == "gbk" else str(encoding.codec_info.name)
    with suppress(LookupError, ValueError):  # what browsers have given up, such as UTF-7 and DOS code pages
        if (name := codecs.lookup(label).name) not in NOT_CHARSETS and "-".encode(name):
            return name
    return None


def decode(content: bytes, label: str | None, errors: Literal["replace", "strict"] = "replace") -> str:
    """Decode `content`. A byte order mark wins over the label, and an unknown label means UTF-8."""
    codec = codec_of(label) or "utf-8"
    return str(webencodings.decode(content, webencodings.Encoding(codec, codecs.lookup(codec)), errors)[0])
