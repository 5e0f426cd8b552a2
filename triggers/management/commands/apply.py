import os
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from fluxo.core.definitions import yaml_file
from fluxo.core.definitions.apply import Report
from fluxo.core.definitions.document import apply_document
from fluxo.core.management.base import FluxoCommand
from fluxo.core.models import Organization
from fluxo.db.fields import for_terminal
from fluxo.schema.problems import Refused
from triggers.insight.backtest import Backtest, try_out


def _dry_run(data: Any, change: Callable[[], Report]) -> tuple[Report, dict[str, Backtest]]:
    about = data.get("organization") if isinstance(data, dict) else None
    return try_out(Organization.find(str(about.get("slug"))) if isinstance(about, dict) else None, change)


class Command(FluxoCommand):
    help = "Create or update one organization from a YAML or JSON file, all or nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="print the changes without making them")
        parser.add_argument("--prune", action="store_true", help="remove what the file leaves out")

    def handle(self, *, file: Path, dry_run: bool, prune: bool, **options: Any) -> None:
        with file.open("rb") as stream:
            document = yaml_file.Document(stream.read(yaml_file.MAX_BYTES + 1))
        change = partial(apply_document, document.data, actor=self.actor, prune=prune, environ=os.environ)
        try:
            report, backtests = _dry_run(document.data, change) if dry_run else (change(), {})
        except Refused as refusal:
            raise CommandError(
                "\n".join(["Nothing was changed.", *map(document.locate, refusal.problems)])
            ) from None
        for warning in report.warnings:
            self.stderr.write(f"Warning: {document.locate(warning)}", self.style.WARNING)
        self.stdout.write("\n".join(map(str, report.changes)) or "No changes.")
        for slug, backtest in backtests.items():
            self.stdout.write(
                "\n  ".join([f"Backtest of {slug}: {backtest.summary}", *map(for_terminal, backtest.details)])
            )
        if dry_run and report.changes:
            self.stdout.write("This was a dry run: nothing was changed.")
