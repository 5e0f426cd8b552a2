"""The marks with which a cell keeps its value on the way through a spreadsheet. Exports write them, imports read them.

An apostrophe keeps text from becoming a formula, a number or a date. `json:` holds what no cell can, such as a list.
"""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from fluxo import jsontext
from fluxo.expressions import as_text
from fluxo.expressions.functions.tables import FORMULA_STARTS
from fluxo.expressions.values import is_number
from fluxo.schema import bodies
from fluxo.schema.problems import Refused

JSON = "json:"
SPREADSHEET_DIGITS = 15
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_CONVERTIBLE = re.compile(rf"(?=\D*\d)(?:[\d ()+\-./:,%$€£ETZ]|[AP]M|{_MONTH}){{1,60}}|true|false", re.I)
# Control characters, and what a workbook's XML would take for an escape or for formatting.
_NOT_FOR_A_CELL = re.compile(r"[\x00-\x08\x0b-\x1f\ufeff\ufffe\uffff]|_x[0-9A-Fa-f]{4}_|^<r>")


class Typed(str):
    """A cell's text, together with the value that the file itself gives it."""

    __slots__ = ("type", "value")
    type: str
    value: Any

    def __new__(cls, text: str, type_name: str, value: Any) -> "Typed":
        cell = super().__new__(cls, text)
        cell.type, cell.value = type_name, value
        return cell


def may_be_in(text: str) -> bool:
    return "'" in text or '="' in text or JSON in text


def read(cell: str) -> str:
    """Take the mark off a cell, if it has one."""
    if cell.startswith("'"):
        if (bare := cell.lstrip("'")).startswith(FORMULA_STARTS):
            return cell[1:]  # other programs mark negative numbers so too
        if _CONVERTIBLE.fullmatch(bare):
            return Typed(cell[1:], "Text", cell[1:])
    elif cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2:
        return Typed(cell[2:-1], "Text", cell[2:-1])
    elif cell.startswith(JSON):
        with suppress(Refused):
            if (value := bodies.read_json(cell.removeprefix(JSON).encode())) is not None:
                return Typed(cell, "JSON", value)
    return cell


def _as_json(value: Any) -> str:
    text = _NOT_FOR_A_CELL.sub(
        lambda found: f"\\u{ord(found[0][0]):04x}{found[0][1:]}", jsontext.dumps(value)
    )
    return JSON + text


def _fits_a_cell(value: Any) -> bool:
    if isinstance(value, str):
        return value == value.strip() != "" and not _NOT_FOR_A_CELL.search(value)
    if is_number(value):
        return (
            abs(value) < 10**SPREADSHEET_DIGITS and Decimal(f"{float(value):.{SPREADSHEET_DIGITS}g}") == value
        )
    return value is None or isinstance(value, bool)


def _escaped(text: str, *, convertible: bool) -> str:
    bare = text.lstrip(" ").lstrip("'")
    if bare.startswith(FORMULA_STARTS) or (convertible and _CONVERTIBLE.fullmatch(bare)):
        return f"'{text.lstrip(' ')}"
    return text if read(text) is text else _as_json(text)


def for_programs(value: Any) -> str:
    """Write a CSV cell that is no formula, and is otherwise as plain as an import can read back."""
    if not isinstance(value, str):
        return as_text(value)
    return _escaped(value, convertible=value.startswith("'"))


def for_spreadsheets(value: Any) -> str:
    """Write a CSV cell that a spreadsheet can open and save without changing it."""
    if not _fits_a_cell(value):
        return _as_json(value)
    return _escaped(value, convertible=True) if isinstance(value, str) else as_text(value)


def for_workbooks(value: Any) -> Any:
    """Return text, a number, a boolean or None. A workbook's text is never a formula, so it needs no apostrophe."""
    is_plain = _fits_a_cell(value) and not (isinstance(value, str) and read(value) is not value)
    return value if is_plain else _as_json(value)
