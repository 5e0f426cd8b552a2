"""Turns rows into edits of contacts, or into the reasons why they are refused."""

import re
import unicodedata
from functools import cached_property, lru_cache
from typing import Any

from django.db.models import Max
from django.db.models.functions import Length

from fluxo.expressions import show
from fluxo.schema.problems import Refused
from triggers.contacts import attributes, reading, tables
from triggers.contacts.changes import Edit
from triggers.contacts.channels import KnownChannel
from triggers.contacts.imports.columns import AUDIENCES, ID, UNNAMED, Column, shape_fault
from triggers.contacts.imports.sheet import Row
from triggers.contacts.marks import Typed
from triggers.contacts.models import Contact

_ROUNDED_BY_SPREADSHEET = re.compile(r"\d([.,]\d+)?E\+\d\d")
_VALUES_KEPT = 8192


class RowReader:
    def __init__(self, columns: list[Column], channel: KnownChannel) -> None:
        self._columns, self._channel = columns, channel
        self._names = [column.name for column in columns]
        self._untyped = frozenset(column.name for column in columns if not column.declared)
        self._converters = [
            (column.name, lru_cache(_VALUES_KEPT)(column.value))
            for column in columns
            if column.type != "Text"
        ]
        self._audiences = lru_cache(_VALUES_KEPT)(self._read_audiences)
        self._newest = Contact.objects.aggregate(newest=Max("pk"))["newest"] or 0

    def read(self, rows: list[Row]) -> dict[int, Edit | Refused]:
        """Return what each row says, by its line."""
        read: dict[int, Edit | Refused] = {}
        numbered, id_at = {}, self._names.index(ID)
        for line, row in rows:
            try:
                read[line] = edit = self._edit(row)
            except Refused as refusal:
                read[line] = refusal
            else:
                if edit.contact_id.isdigit() and self._columns[id_at].may_be_a_number(row[id_at]):
                    numbered[line] = edit.contact_id
        return read | self._without_their_zeros(numbered)

    def _edit(self, row: list[str]) -> Edit:
        if fault := shape_fault(self._columns, row):
            raise Refused(fault)
        if "\0" in "".join(row):
            raise Refused("The row holds a NUL character.")
        values = self._values(row)
        contact_id, audiences = values.pop(ID, ""), values.pop(AUDIENCES, "")
        if UNNAMED in values:
            raise Refused(f"{show(values[UNNAMED])} is in a column that has no name in the header.")
        if fault := attributes.id_fault(contact_id):
            raise Refused(fault)
        if "E+" in contact_id and _ROUNDED_BY_SPREADSHEET.fullmatch(contact_id):
            raise Refused(
                f"A spreadsheet has rounded the id to {contact_id}. Format the column as text there."
            )
        return Edit(contact_id, values, self._untyped, self._audiences(audiences))

    def _values(self, row: list[str]) -> dict[str, Any]:
        if Typed in map(type, row):
            return {
                column.name: column.value(text)
                for column, text in zip(self._columns, row, strict=False)
                if text
            }
        values = {name: text for name, text in zip(self._names, row, strict=False) if text}
        for name, convert in self._converters:
            if name in values:
                values[name] = convert(values[name])
        return values

    def _read_audiences(self, cell: str) -> list[str]:
        names = [self._audience(name) for part in re.split("[,;|]", cell) if (name := part.strip())]
        if fault := next(filter(None, map(self._channel.audience_fault, names)), None):
            raise Refused(fault)
        return names

    def _audience(self, name: str) -> str:
        """Return the audience's name as the channel spells it, if only one of its audiences fits."""
        alike = [known for known in self._channel.spec.audiences if _folded(known) == _folded(name)]
        return alike[0] if len(alike) == 1 else name

    @cached_property
    def _padded_lengths(self) -> list[int]:
        padded = reading.contacts_of(self._channel).filter(
            external_id__range=("0", "1"), pk__lte=self._newest
        )
        return list(padded.values_list(Length("external_id"), flat=True).distinct())

    def _without_their_zeros(self, ids: dict[int, str]) -> dict[int, Refused]:
        """Refuse the id 1 where the channel has only 0001: a spreadsheet took the zeros, and it is no new contact."""
        lengths = self._padded_lengths if ids else []
        padded = {
            each.zfill(length): each for each in ids.values() for length in lengths if length > len(each)
        }
        if not padded:
            return {}
        keys = tables.find_contacts(self._channel.pk, {*padded, *padded.values()}, lock=False)
        twins = {
            bare: own
            for own, bare in padded.items()
            if bare not in keys and 0 < keys.get(own, 0) <= self._newest
        }
        return {
            line: Refused(
                f"The id {each} looks like the contact {twins[each]} after a spreadsheet dropped its zeros. "
                f"Format the column as text there, or write '{each} for a new contact."
            )
            for line, each in ids.items()
            if each in twins
        }


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
