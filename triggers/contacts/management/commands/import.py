import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.db import OperationalError
from psycopg.errors import DeadlockDetected

from fluxo import jsontext
from fluxo.core.management.base import FluxoCommand
from fluxo.core.models import Organization
from fluxo.db.fields import for_terminal
from triggers.contacts.channels import channel_named
from triggers.contacts.imports.loading import Loader
from triggers.contacts.imports.options import MAX_SIZE, TOO_LARGE, Options
from triggers.contacts.imports.uploads import new_import
from triggers.contacts.models import Import, ImportStatus

_PROGRESS_EVERY = 2.0


class Command(FluxoCommand):
    help = "Import contacts from a CSV or .xlsx file. Workers then decide the rules that the changes fire."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("org", help="the organization's slug or key")
        parser.add_argument("channel")
        parser.add_argument("file", type=Path)
        for name, field in Options.model_fields.items():
            parser.add_argument(f"--{name.replace('_', '-')}", help=field.description)
        parser.add_argument(
            "--preview", action="store_true", help="Show what the whole file would do; write nothing."
        )

    def handle(self, *, org: str, channel: str, file: Path, preview: bool, **given: Any) -> None:
        known = channel_named(Organization.named(org).pk, channel)
        options = Options.read({name: given[name] for name in Options.model_fields})
        if file.stat().st_size > MAX_SIZE:
            raise CommandError(TOO_LARGE)
        if not file.is_file():
            raise CommandError(f"{file} is not a file. It is read twice, so a pipe will not do.")
        record = new_import(known, options, self.actor, file.name)
        try:
            self._load(record, file, preview)
        finally:
            Import.objects.filter(key=record.key, status=ImportStatus.RUNNING).update(
                status=ImportStatus.FAILED, error="The command was stopped. Importing the file again is safe."
            )
        if record.error:
            raise CommandError(for_terminal(record.error))
        (self._show_preview if preview else self._report)(record)

    def _load(self, record: Import, file: Path, preview: bool) -> None:
        told = time.monotonic()
        while record.status in (ImportStatus.UPLOADING, ImportStatus.RUNNING):
            try:
                for _ in Loader(record, lambda: file.open("rb")).run(preview=preview):
                    if not preview and time.monotonic() - told > _PROGRESS_EVERY:
                        self.stderr.write(f"{record.done:,} of {record.rows:,} rows", style_func=str)
                        told = time.monotonic()
            except OperationalError as error:
                if not isinstance(error.__cause__, DeadlockDetected):
                    raise
                record.refresh_from_db()  # it gave way to another writer, and goes on at its last batch

    def _show_preview(self, record: Import) -> None:
        columns = ", ".join(f"{each['name']} ({each['type']})" for each in record.columns if each["name"])
        lines = [f"Rows: {record.rows:,}. Columns: {columns}."]
        for row in record.sample:
            if "refused" not in row:
                lines.append(f"Line {row['line']}: {row['id']} {jsontext.dumps(row['attributes'])}")
        self.stdout.write("\n".join(map(for_terminal, lines)))
        self._show_remarks(record, "would be")
        counts = (
            "create {created:,}, update {updated:,}, leave {unchanged:,} unchanged and refuse {refused:,}"
        )
        self.stdout.write(f"Nothing was written. The import would {counts.format(**record.forecast)}.")

    def _show_remarks(self, record: Import, was: str) -> None:
        for note in record.notes:
            self.stdout.write(for_terminal(note))
        for row in record.refused_rows.order_by("line").iterator():
            self.stdout.write(for_terminal(f"Line {row.line} {was} refused. {row.message}"))

    def _report(self, record: Import) -> None:
        self._show_remarks(record, "was")
        self.stdout.write(
            f"Rows: {record.done:,}. Created {record.created:,}, updated {record.updated:,}, "
            f"unchanged {record.unchanged:,}, refused {record.refused:,}."
        )
        if record.refused and record.refused == record.done:
            raise CommandError("Every row was refused.")
