from typing import Any

from fluxo.core import installation
from fluxo.core.management.base import FluxoCommand


class Command(FluxoCommand):
    help = "Create or upgrade the database, and create the first admin. `up` does this too."
    needs_database = False

    def handle(self, **options: Any) -> None:
        installation.migrate()
        if password := installation.create_first_admin():
            self.stdout.write(f"Sign in as admin with password {password} (shown only now).")
