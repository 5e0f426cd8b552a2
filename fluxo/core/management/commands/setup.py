from argparse import ArgumentParser
from typing import Any

from fluxo.core import installation, secret_key
from fluxo.core.management.base import FluxoCommand


class Command(FluxoCommand):
    help = "Create or upgrade the database, and create the first admin. `up` does this too."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--other-key", action="store_true", help="the database's secret key is lost")

    def handle(self, *, other_key: bool, **options: Any) -> None:
        installation.migrate(report=self.show_progress)
        if other_key:
            secret_key.adopt()
        secret_key.check()
        if warning := installation.sqlite_warning():
            self.stderr.write(warning, self.style.WARNING)
        if password := installation.create_first_admin():
            self.stdout.write(f"Sign in as admin with password {password} (shown only now).")
