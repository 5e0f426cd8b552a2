from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from fluxo.core import backups
from fluxo.core.management.base import FluxoCommand


class Command(FluxoCommand):
    help = "Write the whole database to a file, while Fluxo runs. The secret key is not in it."
    needs_database = False  # it also backs up one that is not upgraded yet

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        self.stdout.write(f"Wrote {backups.back_up(file):,} rows to {file}. Keep the secret key with it.")
