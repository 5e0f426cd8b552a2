"""Which of a channel's contacts a list, a count or an export is about."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import zip_longest
from typing import Any

from django.db.models import BooleanField, F, Lookup, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.http import QueryDict

from fluxo.db import is_postgres
from fluxo.db.fields import printable
from fluxo.expressions import show
from fluxo.expressions.values import as_number
from fluxo.schema.problems import Refused, unknown
from triggers.contacts import attributes, reading
from triggers.contacts.channels import KnownChannel
from triggers.contacts.models import Contact
from triggers.contacts.reading import Profile

OPERATORS = {
    "is": "is",
    "is_not": "is not",
    "contains": "contains",
    "at_least": "is at least",
    "at_most": "is at most",
    "is_set": "is set",
    "is_empty": "is empty",
}
MAX_FILTERS, MAX_LENGTH = 10, 200
_ORDERS = {"at_least": ">=", "at_most": "<="}
_MOST_DIGITS = 100
Sql = tuple[str, list[Any]]

# A contact's attributes as rows: `name`, the value as `text`, and as `number` if it is one.
_ATTRIBUTES = """
    SELECT key AS name, (value #>> '{}') COLLATE "C" AS text,
        CASE jsonb_typeof(value) WHEN 'number' THEN value::numeric END AS number
    FROM jsonb_each(contacts_contact.attributes)
"""
_ATTRIBUTES_SQLITE = """
    SELECT key AS name, CASE WHEN type IN ('true', 'false') THEN type ELSE CAST(value AS TEXT) END AS text,
        CASE WHEN type IN ('integer', 'real') THEN value END AS number
    FROM json_each(contacts_contact.attributes)
"""


def _in_any_case(character: str) -> str:
    cases = {character, character.lower(), character.upper(), character.title()}
    if len(own := sorted(each for each in cases if len(each) == 1)) > 1:
        return f"[{''.join(own)}]"
    if is_postgres():
        return f"\\{character}" if character.isascii() and not character.isalnum() else character
    return f"[{character}]" if character in "*?[" else character


def _matches(column: str, text: str, *, whole: bool = False) -> Sql:
    """Match text in any letter case. LIKE would do that for ASCII alone on SQLite, and by locale on PostgreSQL."""
    operator, shape = (
        ("~", "^{}$" if whole else "{}") if is_postgres() else ("GLOB", "{}" if whole else "*{}*")
    )
    forms = {unicodedata.normalize(form, printable(text)) for form in ("NFC", "NFD")} | {printable(text)}
    patterns = [shape.format("".join(map(_in_any_case, each))) for each in sorted(forms)]
    return f"({' OR '.join([f'{column} {operator} %s'] * len(patterns))})", patterns


class Contains(Lookup):
    """`icontains` for every alphabet."""

    prepare_rhs = False

    def __init__(self, column: str, text: str) -> None:
        super().__init__(F(column), text)

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return _matches(compiler.compile(self.lhs)[0], self.rhs)


def _has(*conditions: Sql) -> RawSQL:
    """Whether a contact has an attribute that meets all the conditions."""
    rows = _ATTRIBUTES if is_postgres() else _ATTRIBUTES_SQLITE
    where = " AND ".join(sql for sql, _ in conditions)
    parameters = [each for _, own in conditions for each in own]
    return RawSQL(f"EXISTS (SELECT 1 FROM ({rows}) attribute WHERE {where})", parameters, BooleanField())


@dataclass(frozen=True)
class Filter:
    attribute: str
    operator: str
    value: str = ""
    number: Decimal | None = None  # the value, if it can be read as one

    def applied(self, rows: QuerySet[Contact]) -> QuerySet[Contact]:
        name = "_".join(self.attribute.split())
        has = _has(_matches("replace(name, ' ', '_')", name, whole=True), self._condition())
        return rows.exclude(has) if self.operator in ("is_not", "is_empty") else rows.filter(has)

    def _condition(self) -> Sql:
        if self.operator in ("is_set", "is_empty"):
            return "text <> ''", []
        if self.operator == "contains":
            return _matches("text", self.value)
        number = [str(self.number)] if self.number is not None else []
        if order := _ORDERS.get(self.operator):
            if number:
                return f"number {order} CAST(%s AS NUMERIC)", number
            # Only as much of the text as was given, so that a day takes in its times.
            return f"number IS NULL AND substr(text, 1, %s) {order} %s", [
                len(self.value),
                printable(self.value),
            ]
        as_text, patterns = _matches("text", self.value, whole=True)
        if not number:
            return as_text, patterns
        return (
            f"CASE WHEN number IS NULL THEN {as_text} ELSE number = CAST(%s AS NUMERIC) END",
            patterns + number,
        )


@dataclass(frozen=True)
class Selection:
    channel: KnownChannel
    audience: str | None = None
    text: str = ""
    filters: Sequence[Filter] = ()

    @property
    def is_searched(self) -> bool:
        return bool(self.text or self.filters)

    def rows(self) -> QuerySet[Contact]:
        rows = reading.contacts_of(self.channel)
        if self.audience:
            rows = rows.filter(pk__in=reading.members(self.audience))
        if self.text:
            rows = rows.filter(Q(Contains("external_id", self.text)) | Q(_has(_matches("text", self.text))))
        for each in self.filters:
            rows = each.applied(rows)
        return rows

    def batches(self) -> Iterator[list[Profile]]:
        if self.is_searched:
            return (batch for batch, _ in reading.by_id(self.rows()))
        return (batch for batch, _ in reading.batches(self.channel, self.audience))


def read(
    channel: KnownChannel, query: QueryDict, read_number: Callable[[str], Decimal | None] = as_number
) -> Selection:
    """Read `audience`, `q`, and any number of `attribute`, `operator` and `value`. Raises `Refused`."""
    audience, text = query.get("audience") or None, query.get("q", "").strip()
    if audience and (fault := channel.audience_fault(audience)):
        raise Refused(fault)
    given = zip_longest(*(query.getlist(name) for name in ("attribute", "operator", "value")), fillvalue="")
    filters = [
        _filter(name.strip(), operator or "is", value.strip(), read_number)
        for name, operator, value in given
        if name.strip() or value.strip()
    ]
    if len(filters) > MAX_FILTERS:
        raise Refused(f"There can be at most {MAX_FILTERS} filters.")
    if any(len(each) > MAX_LENGTH for each in (text, *(own.value for own in filters))):
        raise Refused(f"A search has at most {MAX_LENGTH} characters.")
    return Selection(channel, audience, text, filters)


def _filter(name: str, operator: str, value: str, read_number: Callable[[str], Decimal | None]) -> Filter:
    if not name:
        raise Refused(f"Name the attribute in which to look for {show(value)}.")
    if fault := attributes.name_fault(name):
        raise Refused(fault)
    if operator not in OPERATORS:
        raise Refused(unknown("operator", operator, OPERATORS))
    if not value and operator not in ("is_set", "is_empty"):
        raise Refused(f"The filter on {name} needs a value.")
    number = read_number(value)
    is_comparable = number is not None and abs(number.adjusted()) < _MOST_DIGITS
    return Filter(name, operator, value, number if is_comparable else None)
