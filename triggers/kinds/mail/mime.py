"""The `email` package, set up for mail as it is really sent.

Its default policy raises on odd headers, cuts an unquoted file name at the first space, and takes quadratic
time on a long header. So this builds on the older, lenient one.
"""

import email.policy
import itertools
import re
from contextlib import suppress
from email.message import Message
from email.parser import BytesParser
from email.utils import collapse_rfc2231_value
from typing import Any

from fluxo import charsets
from triggers.polling.source import Unreadable

MAX_PARTS = 1000
LONGEST_HEADER = 64_000
_LONGEST_PARSED = 2000
_LONGEST_HEAD = 256 * 1024
_END_OF_HEADERS = re.compile(rb"^\r?\n", re.MULTILINE)
# The parser would take such a line for the start of the body, and the headers after it would be lost.
_STRAY_LINE = re.compile(rb"^(?![!-9;-~]+:|[ \t]).+\n(?=[!-9;-~]+:)", re.MULTILINE)
_LABEL_OF_A_WORD = re.compile(r"(?<==\?)([^?*\s]+)(?:\*[^?\s]*)?(?=\?[BbQq]\?)")


class _Lenient(email.policy.Compat32):
    def header_fetch_parse(self, name: str, value: str) -> str:
        cut = value[: _LONGEST_PARSED if name.lower().startswith("content-") else LONGEST_HEADER]
        text = cut.encode(errors="surrogateescape").decode(errors="replace")  # RFC 6532
        return text.replace("\r", "").replace("\n", "").strip()


class Part(Message):
    @property
    def declared_type(self) -> str:
        return super().get_content_type()

    def get_content_type(self) -> str:
        """Keeps the parser out of an enclosed message, which so stays a file with its exact bytes."""
        declared = self.declared_type
        return "application/octet-stream" if declared.startswith("message/") else declared

    def get_param(
        self, param: str, failobj: Any = None, header: str = "content-type", unquote: bool = True
    ) -> Any:
        """A parameter whose RFC 2231 pieces or charset make no sense counts as missing."""
        try:
            value = super().get_param(param, failobj, header, unquote)
            if isinstance(value, tuple):
                return collapse_rfc2231_value((_codec(value[0]), value[1], value[2]))
            return value
        except (ValueError, TypeError):
            return failobj

    @property
    def content(self) -> bytes:
        content = self.get_payload(decode=True)
        return content if isinstance(content, bytes) else b""

    @property
    def text(self) -> str:
        return charsets.decode(self.content, self.get_content_charset()).replace("\r\n", "\n")


def _codec(label: str | None) -> str:
    return charsets.codec_of(label) or "utf-8"


class Reader:
    """Reads one message and those that it encloses, which share the limit on parts."""

    def __init__(self) -> None:
        self._parts = itertools.count()

    def read(self, raw: bytes, *, headers_only: bool = False) -> Part:
        found = _END_OF_HEADERS.search(raw)
        end = found.end() if found else len(raw)
        head = raw[:end] if end <= _LONGEST_HEAD else raw[:_LONGEST_HEAD].rpartition(b"\n")[0] + b"\n\n"
        mended = _STRAY_LINE.sub(b"", head) + (b"" if headers_only else raw[end:])
        parser: Any = BytesParser(self._new_part, policy=_Lenient())
        part: Part = parser.parsebytes(mended, headersonly=headers_only)
        return part

    def _new_part(self, policy: Any = None) -> Part:
        if next(self._parts) > MAX_PARTS:
            raise Unreadable(f"The message has more than {MAX_PARTS:,} parts.")
        return Part(policy)


def decoded(text: str) -> str:
    """Decode the encoded words of RFC 2047 in a header."""
    if "=?" in text:
        with suppress(ValueError):  # a word that decodes to half a character
            relabelled = _LABEL_OF_A_WORD.sub(lambda word: _codec(word[1]), text[:_LONGEST_PARSED])
            return str(email.policy.default.header_factory("Subject", relabelled))
    return text
