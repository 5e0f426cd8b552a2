"""How each column is read. It is settled over the whole file, before any contact is written.

A declared attribute has its declared type. Any other column is text, unless every cell in it is plainly
a number, a date, or true or false.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from fluxo.expressions import show
from fluxo.schema.problems import Refused
from triggers.contacts import attributes
from triggers.contacts.channels import KnownChannel
from triggers.contacts.imports import cells
from triggers.contacts.imports.options import Options, option
from triggers.contacts.imports.sheet import Sheet

ID, AUDIENCES, UNNAMED = "id", "audiences", ""
_TOTALS = ("total", "totals", "subtotal", "grand total")
_GUESSES = ("Boolean", "Number", "Date", "DateTime")
_OPTION_FOR = {
    "Number": "decimal_mark",
    "Integer": "decimal_mark",
    "Date": "date_order",
    "DateTime": "date_order",
}
_SPELLINGS = {"decimal_mark": ("point", "comma"), "date_order": ("dmy", "mdy")}
# Digits that name something are text, whatever they look like.
_NAMES_A_THING = re.compile(r"phone|mobile|postcode|zip|(^|_)(id|code|tel|fax|sku|number|no|nr)(_?\d)?$")
_NOT_A_QUANTITY = re.compile(r"^\+|^[-(]?0\d|\d{16}|\d[eE]\d|^\(?\d+[-)]$")


@dataclass
class Column:
    name: str  # of the attribute, or ID, AUDIENCES or UNNAMED
    type: str = "Text"
    declared: bool = False
    spelling: str | None = None  # what decides where a cell can be read in two ways

    def value(self, text: str) -> Any:
        """Convert a cell to the column's type. Raises `Refused`."""
        if self.type == "Text":
            return text
        readings = cells.read(self.type, text)
        if self.spelling in readings:
            return readings[self.spelling or ""]
        if readings and not self.spelling:
            return next(iter(readings.values()))
        if cells.has_short_year(text) and self.type.startswith("Date"):
            raise Refused(
                f"{self.name}: {show(text)} does not say its century; write the year in four digits."
            )
        if text.isdigit() and self.type.startswith("Date"):
            raise Refused(
                f"{self.name}: {show(text)} is a number; format the column as dates in the spreadsheet."
            )
        how = f" when {_OPTION_FOR[self.type]} is {self.spelling}" if readings else ""
        raise Refused(f"{self.name}: {show(text)} is not {attributes.NEEDS[self.type]}{how}.")


@dataclass
class _Evidence:
    """What a column's cells show, read as one type."""

    spellings: set[str] = field(default_factory=set)  # those that some cell needs
    doubt: tuple[int, str] | None = None  # the first cell that they disagree on


class _Survey:
    def __init__(self, column: Column) -> None:
        self.column, self.is_empty = column, True
        types: tuple[str, ...] = _GUESSES
        if column.declared:
            types = () if column.type == "Text" else (column.type,)
        elif column.name in (ID, AUDIENCES, UNNAMED) or _NAMES_A_THING.search(column.name):
            types = ()
        self.possible = {name: _Evidence() for name in types}

    def see(self, line: int, text: str) -> None:
        self.is_empty = False
        for name, evidence in list(self.possible.items()):
            readings = cells.read(name, text)
            if not self.column.declared and not (readings and _is_plainly(name, text)):
                del self.possible[name]
            elif len(readings) == 1:
                evidence.spellings.update(readings)
            elif not evidence.doubt and len(set(readings.values())) > 1:
                evidence.doubt = line, text

    def conclude(self) -> _Evidence | None:
        if self.is_empty or not self.possible:
            return None
        self.column.type, evidence = next(iter(self.possible.items()))
        return evidence if self.column.type in _OPTION_FOR else None


def _is_plainly(type_name: str, text: str) -> bool:
    if type_name == "Boolean":
        return text.lower() in ("true", "false")
    return not _NOT_A_QUANTITY.search(cells.in_ascii(text)) if type_name == "Number" else not text.isdigit()


def _named(header: list[str], channel: KnownChannel, options: Options) -> list[Column]:
    declared = {attributes.fold(name): Column(name, kind, True) for name, kind in channel.spec.types.items()}
    names = list(map(attributes.fold, header))
    if twice := next((name for name, count in Counter(names).items() if name and count > 1), None):
        raise Refused(f"The header has the column {show(twice)} twice; rename or remove one.")
    columns = []
    for name in names:
        if name == attributes.fold(options.id_column):
            columns.append(Column(ID))
        elif name == ID:  # another column names the contact, and no attribute may be called id
            columns.append(Column("file_id"))
        elif name not in (AUDIENCES, UNNAMED) and (fault := attributes.name_fault(name)):
            raise Refused(f"The header has the column {show(name)}. {fault}")
        else:
            columns.append(declared.get(name) or Column(name))
    return columns


def shape_fault(columns: list[Column], row: list[str]) -> str | None:
    """Say what is wrong with a row's shape. Cells may be missing at its end, but plain text is no contact."""
    if any(row[len(columns) :]) or len(row) == 1 < sum(bool(column.name) for column in columns):
        return f"The row has {len(row)} cell{'s' * (len(row) > 1)}, and the header has {len(columns)}."
    if row[0].casefold().rstrip(":") in _TOTALS and (columns[0].name == ID or not all(row)):
        return "The row is a total, not a contact."
    return None


def survey(sheet: Sheet, channel: KnownChannel, options: Options) -> tuple[list[Column], int]:
    """Return the columns, and the number of rows. Raises `Refused` if a cell is ambiguous."""
    columns, count = _named(sheet.header, channel, options), 0
    surveys = [_Survey(column) for column in columns]
    id_at = [column.name for column in columns].index(ID)
    for line, row in sheet:
        count += 1
        # A row that is no contact, such as one of units, says nothing about the columns' types.
        if not shape_fault(columns, row) and any(row[id_at : id_at + 1]):
            for each, text in zip(surveys, row, strict=False):
                if text and each.possible:
                    each.see(line, text)
    found = [(each.column, evidence) for each in surveys if (evidence := each.conclude())]
    for column, evidence in found:
        setting = _OPTION_FOR[column.type]
        column.spelling = getattr(options, setting)
        if evidence.doubt and not column.spelling:
            alike = (other.spellings for each, other in found if _OPTION_FOR[each.type] == setting)
            column.spelling = _only_spelling(
                column, evidence.doubt, evidence.spellings or set().union(*alike)
            )
    return columns, count


def _only_spelling(column: Column, doubt: tuple[int, str], shown: set[str]) -> str:
    if len(shown) == 1:
        return next(iter(shown))
    (line, text), setting = doubt, _OPTION_FOR[column.type]
    readings = cells.read(column.type, text)
    choices = " or ".join(f"{spelling} for {readings[spelling]}" for spelling in _SPELLINGS[setting])
    otherwise = "" if column.declared else f", or declare {column.name} as Text on the channel"
    raise Refused(
        f"Line {line}: {show(text)} in the column {column.name} is ambiguous. "
        f"Set {option(setting)} to {choices}{otherwise}."
    )
