"""Takes an import from its file to contacts. Each batch commits with the line that it reached."""

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import IO, Any

from django.db import transaction

from fluxo import db
from fluxo.db import bulk
from fluxo.db.keys import short
from fluxo.expressions import show
from fluxo.schema.problems import Refused
from triggers.contacts import attributes, changes
from triggers.contacts.changes import Edit, Origin
from triggers.contacts.channels import KnownChannel, channel_by_key
from triggers.contacts.imports.columns import AUDIENCES, ID, UNNAMED, Column, shape_fault, survey
from triggers.contacts.imports.options import Options
from triggers.contacts.imports.sheet import Sheet
from triggers.contacts.models import Contact, Import, ImportStatus, RefusedRow
from triggers.contacts.reading import BATCH

SAMPLE_ROWS = 10
_LARGE_BATCHES = 8
_BATCH_CHARACTERS = 2_000_000
_ROUNDED_BY_SPREADSHEET = re.compile(r"\d([.,]\d+)?E\+\d\d")
Row = tuple[int, list[str]]


class Loader:
    """Loads an import. `open_file` is called once for each pass, and `commit` gives each write's transaction."""

    def __init__(
        self,
        record: Import,
        open_file: Callable[[], IO[bytes]],
        commit: Callable[[], AbstractContextManager[Any]] = transaction.atomic,
    ) -> None:
        self.record, self._open, self._commit = record, open_file, commit
        self._options = Options.read(record.options)

    def run(self, *, preview: bool) -> Iterator[None]:
        """Yields after each batch. A file that cannot be read ends as `failed`, with nothing written."""
        record = self.record
        try:
            if (channel := channel_by_key(record.channel_id)) is None:
                raise Refused("The channel was removed.")
            self._set(ImportStatus.RUNNING)
            if record.columns is None:
                self._survey(channel)
            yield from () if preview else self._load(channel)
        except Refused as refusal:
            record.error = str(refusal)
            self._set(ImportStatus.FAILED)
        else:
            self._set(ImportStatus.PREVIEWED if preview else ImportStatus.SUCCEEDED)

    def _set(self, status: ImportStatus) -> None:
        self.record.status = status
        with self._commit():
            self.record.save()
            if status == ImportStatus.SUCCEEDED:
                self.record.parts.all().delete()

    def _survey(self, channel: KnownChannel) -> None:
        with self._open() as content:
            columns, self.record.rows = survey(Sheet(content, self._options), channel, self._options)
        with self._open() as content:
            first = itertools.islice(Sheet(content, self._options), SAMPLE_ROWS)
            self.record.sample = [_shown(line, _RowReader(columns, channel).read(row)) for line, row in first]
        self.record.columns = list(map(asdict, columns))
        self._set(ImportStatus.RUNNING)

    def _load(self, channel: KnownChannel) -> Iterator[None]:
        reader = _RowReader([Column(**each) for each in self.record.columns], channel)
        with self._open() as content:
            rest = (row for row in Sheet(content, self._options) if row[0] > self.record.line)
            for number, batch in enumerate(_batches(rest), 1):
                self._write(channel, {line: reader.read(row) for line, row in batch})
                # Each time the import has doubled: a channel believed to be small is scanned whole per batch.
                if number >= _LARGE_BATCHES and number.bit_count() == 1:
                    db.refresh_statistics(Contact)
                yield

    def _write(self, channel: KnownChannel, rows: dict[int, Edit | Refused]) -> None:
        record, origin = self.record, Origin(f"import {short(self.record.key)}", in_batch=True)
        edits = {line: row for line, row in rows.items() if isinstance(row, Edit)}
        refusals = {line: row for line, row in rows.items() if isinstance(row, Refused)}
        with self._commit():
            for line, result in zip(edits, changes.write(channel, list(edits.values()), origin), strict=True):
                if result.refusal:
                    refusals[line] = result.refusal
                else:
                    setattr(record, result.outcome, getattr(record, result.outcome) + 1)
            bulk.insert(
                [RefusedRow(owner=record, line=line, message=str(why)) for line, why in refusals.items()]
            )
            record.refused, record.line = record.refused + len(refusals), max(rows)
            record.save(update_fields=["line", "created", "updated", "unchanged", "refused"])


def _batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        if (size := size + sum(map(len, row[1]))) > _BATCH_CHARACTERS or len(batch) == BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _shown(line: int, row: Edit | Refused) -> dict[str, Any]:
    if isinstance(row, Refused):
        return {"line": line, "refused": str(row)}
    return {"line": line, "id": row.contact_id, "attributes": row.attributes, "audiences": row.join}


class _RowReader:
    def __init__(self, columns: list[Column], channel: KnownChannel) -> None:
        self._columns, self._channel = columns, channel
        self._untyped = frozenset(column.name for column in columns if not column.declared)

    def read(self, row: list[str]) -> Edit | Refused:
        try:
            return self._edit(row)
        except Refused as refusal:
            return refusal

    def _edit(self, row: list[str]) -> Edit:
        if fault := shape_fault(self._columns, row):
            raise Refused(fault)
        if "\0" in "".join(row):
            raise Refused("The row holds a NUL character.")
        values = {
            column.name: column.value(text) for column, text in zip(self._columns, row, strict=False) if text
        }
        contact_id, audiences = values.pop(ID, ""), values.pop(AUDIENCES, "")
        if UNNAMED in values:
            raise Refused(f"{show(values[UNNAMED])} is in a column that has no name in the header.")
        if fault := attributes.id_fault(contact_id):
            raise Refused(fault)
        if _ROUNDED_BY_SPREADSHEET.fullmatch(contact_id):
            raise Refused(
                f"A spreadsheet has rounded the id to {contact_id}. Format the column as text there."
            )
        names = [self._audience(name) for part in re.split("[,;|]", audiences) if (name := part.strip())]
        if fault := next(filter(None, map(self._channel.audience_fault, names)), None):
            raise Refused(fault)
        return Edit(contact_id, values, self._untyped, join=names)

    def _audience(self, name: str) -> str:
        """Return the audience's name as the channel spells it, if only one of its audiences fits."""
        alike = [known for known in self._channel.spec.audiences if known.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else name
