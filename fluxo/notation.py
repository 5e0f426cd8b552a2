"""Numbers and dates as a person's language writes them. The formats are Django's."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from django.http import HttpRequest
from django.utils.formats import iter_format_modules
from django.utils.translation.trans_real import parse_accept_lang_header

_MAX_DIGITS = 40
_PLAIN = re.compile(r"[0-9]+(\.[0-9]*)?|\.[0-9]+")
# Groups of three, or India's 12,34,567. Whatever else a mark between digits means, it is not thousands.
_GROUPED = re.compile(
    r"(?:[1-9][0-9]{0,2}(?P<mark>[, '])[0-9]{3}(?:(?P=mark)[0-9]{3})*|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})"
    r"(?:\.[0-9]*)?"
)
_CENTS = re.compile(r"[0-9]+(?:[ '][0-9]{3})*,[0-9]{1,2}")
_SWAPPED = str.maketrans(".,", ",.")


@dataclass(frozen=True)
class Notation:
    language: str
    decimal: str = "."
    thousands: str = ","
    date_formats: tuple[str, ...] = ()

    def read_number(self, typed: str) -> Decimal | None:
        """Read a number, or return None if the text is ambiguous: a slip must not multiply an amount by 1,000."""
        text = unicodedata.normalize("NFKC", typed).strip().replace("\u2019", "'").replace("\u2212", "-")
        text = "".join(str(unicodedata.decimal(character, character)) for character in text[:100])
        sign, text = (text[0], text[1:]) if text.startswith(("+", "-")) else ("", text)
        text = text.translate(_SWAPPED) if self.decimal == "," else text
        if _CENTS.fullmatch(text):  # the other mark, where it cannot stand for thousands
            text = text.replace(",", ".")
        if re.fullmatch(r"[0-9]+,[0-9]{3}", text) and self.thousands not in (".", ","):
            return None
        if len(text) > _MAX_DIGITS or not (_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text)):
            return None
        return Decimal(sign + re.sub("[, ']", "", text))

    def write_number(self, number: int | Decimal) -> str:
        """Write a number without thousands separators, since an integer may be a year or an order number."""
        number = Decimal(number)
        return (format(number, "f") if abs(number.adjusted()) < _MAX_DIGITS else str(number)).replace(
            ".", self.decimal
        )


@lru_cache(maxsize=200)
def notation_for(language: str) -> Notation | None:
    if not re.fullmatch(r"[a-z]{2,3}(-[a-z0-9]{2,8}){0,2}", language):
        return None
    for module in iter_format_modules(language):
        if hasattr(module, "DECIMAL_SEPARATOR"):
            # With the year in full only: 01-02-03 can be read three ways.
            dates = tuple(each for each in getattr(module, "DATE_INPUT_FORMATS", ()) if "%Y" in each)
            return Notation(language, module.DECIMAL_SEPARATOR, module.THOUSAND_SEPARATOR, dates)
    return None


def notation_of(request: HttpRequest) -> Notation:
    """Return the notation of the first language in the browser's list whose formats are known."""
    languages = parse_accept_lang_header(request.headers.get("Accept-Language", ""))
    return next(filter(None, (notation_for(language) for language, _ in languages)), Notation("en"))
