"""Reads text and JSON that come from outside, within the limits."""

import codecs
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from fluxo import charsets

MAX_DEPTH = 64
TOO_DEEP = f"The data is nested deeper than the limit of {MAX_DEPTH}."
_MAX_EXPONENT = 1000
_UP_TO_LONE_SURROGATE = re.compile(
    r"(?:[^\\]++|\\ud[89ab]..\\ud[c-f]..|\\(?!ud[89a-f]).)*+(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


class Unreadable(ValueError):
    """The input is past a limit, or names a charset that does not exist. The message is a sentence."""


class Malformed(ValueError):
    """The input is not in the format. `excerpt` is kept apart from the reason, since it may hold a secret."""

    def __init__(self, reason: str, excerpt: str = "") -> None:
        super().__init__(f"{reason}, at {excerpt}" if excerpt else reason)
        self.reason = reason


def _known_to_python(label: str) -> str:
    """Return the codec of exactly that name if there is one, since this decoding is strict."""
    with suppress(LookupError):
        if (name := codecs.lookup(label).name) not in charsets.NOT_CHARSETS:
            return name
    if (codec := charsets.codec_of(label)) is None:
        raise LookupError
    return codec


def decode(content: bytes, charset: str | None = None) -> str:
    try:
        if (codec := _known_to_python(charset or "utf-8")) == "utf-7":
            raise LookupError
        return content.decode(codec).removeprefix("\ufeff")
    except UnicodeError:
        raise Malformed(f"not valid {charset or 'UTF-8'}") from None
    except (LookupError, ValueError):
        raise Unreadable(f'The charset "{str(charset)[:40]}" is not known. Send UTF-8.') from None


def _fraction(text: str) -> Decimal:
    # 1e999999 is short to send, and long to compute with or to write out.
    if abs((number := Decimal(text)).adjusted()) > _MAX_EXPONENT:
        raise OverflowError
    return number


_decoder = msgspec.json.Decoder(float_hook=_fraction)


def read_json(text: str) -> Any:
    if not text:
        raise Malformed("it is empty")
    try:
        data = _decoder.decode(text)
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    except ArithmeticError:
        raise Unreadable(f"A number's exponent is past the limit of {_MAX_EXPONENT:,}.") from None
    except ValueError as error:
        raise _located(error, text) from None
    if text.count("{") + text.count("[") > MAX_DEPTH and is_too_deep(data):
        raise Unreadable(TOO_DEEP)
    return data


def _located(error: Exception, text: str) -> Malformed:
    said = str(error)
    if re.search("truncated|surrogate|utf-16", said) and (lone := _UP_TO_LONE_SURROGATE.match(text)):
        line = text.count("\n", 0, lone.start(1)) + 1
        why = "half a character, as when an emoji is cut in two"
        return Malformed(f"{lone[1]} in line {line} is a lone surrogate: {why}")
    if not (found := re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", said)):
        return Malformed(said)
    before = text.encode()[: int(found[2])].decode(errors="ignore")
    line, there = before.count("\n") + 1, text[len(before) : len(before) + 12].partition("\n")[0].strip()
    return Malformed(f"{found[1]} in line {line}", there)


def is_too_deep(data: Any, limit: int = MAX_DEPTH) -> bool:
    level = [data]
    for _ in range(limit + 1):
        containers = [value for value in level if isinstance(value, dict | list)]
        if not containers:
            return False
        level = [
            item for value in containers for item in (value.values() if isinstance(value, dict) else value)
        ]
    return True
