"""Bytes as text, under the charset labels that mail and the web really use (the WHATWG's table)."""

from typing import Literal

import webencodings


def decode(content: bytes, label: str | None, errors: Literal["replace", "strict"] = "replace") -> str:
    """Decode `content`. A byte order mark wins over the label, and an unknown label means UTF-8."""
    encoding = webencodings.lookup(label or "") or webencodings.UTF8
    return str(webencodings.decode(content, encoding, errors)[0])
