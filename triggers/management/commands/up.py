import os
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from fluxo.core import installation, secret_key
from fluxo.core.management.base import FluxoCommand
from fluxo.processes import launch
from fluxo.processes.supervisor import BANNER
from triggers import demo


class Command(FluxoCommand):
    help = "Migrate, then run web, worker and beat, restarting any that dies."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        launch.add_address_arguments(parser)
        parser.add_argument("--demo", action="store_true", help="create the demo organization")

    def handle(self, *, host: str, port: int, web_processes: int, **options: Any) -> None:
        launch.take_address(host, port)
        installation.migrate(report=self.show_progress)
        secret_key.check()
        if warning := installation.sqlite_warning():
            self.stderr.write(warning, self.style.WARNING)
        how_to_try = demo.install() if options["demo"] else []
        if password := installation.create_first_admin():
            self.stdout.write(f"Sign in as admin with password {password} (shown only now).")
        else:
            self.stdout.write("Sign in as before. `fluxo changepassword admin` sets a new password.")
        os.environ[BANNER] = "\n".join(
            [f"Fluxo is running. Console: {settings.FLUXO_PUBLIC_URL}/admin/", *how_to_try]
        )
        launch.become("fluxo.processes.supervisor", host, port, web_processes)
