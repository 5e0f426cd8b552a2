import getpass
from typing import Any

from django.core.management import BaseCommand, CommandError

from fluxo import db
from fluxo.core import installation
from fluxo.core.credentials.vault import CredentialError
from fluxo.schema.problems import Refused


class FluxoCommand(BaseCommand):
    """Fails with a plain message, and sets up an empty database first."""

    requires_system_checks: list[str] = []
    needs_database = True

    @property
    def actor(self) -> str:
        try:
            return f"{getpass.getuser()} (command line)"
        except (KeyError, OSError):  # a container may run as a user without a name
            return "command line"

    def show_progress(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            if self.needs_database and not options.get("url"):
                installation.prepare()
            return super().execute(*args, **options)
        except (Refused, CredentialError, OSError) as error:
            raise CommandError(error) from None
        except db.UNAVAILABLE as error:
            raise CommandError(f"The database cannot be reached: {error}") from None
