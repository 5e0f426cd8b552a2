from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from fluxo.core import backups
from fluxo.core.management.base import FluxoCommand


class Command(FluxoCommand):
    help = "Fill a new database, SQLite or PostgreSQL, from a backup, and upgrade it."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--other-key", action="store_true", help="the backup's secret key is lost")

    def handle(self, *, file: Path, other_key: bool, **options: Any) -> None:
        self.stdout.write(f"Restored {backups.restore(file, other_key=other_key):,} rows.")
