"""XML in the body of a call."""

from typing import Any

from fluxo import xmltext
from fluxo.schema import bodies


def text_of(body: bytes, charset: str | None) -> str:
    return bodies.decode(body, xmltext.charset_of(body, charset)).lstrip()


def read(text: str) -> tuple[str, Any]:
    """Return the name of the root element, and its data."""
    with bodies.refusing("XML"):
        return xmltext.read(text)
