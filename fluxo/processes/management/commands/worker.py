import os
import sys
import warnings
from argparse import ArgumentParser
from typing import Any

from celery.exceptions import SecurityWarning
from django.core.management import CommandError

from fluxo.core.management.base import FluxoCommand
from fluxo.schema.problems import unknown
from fluxo.work import queues


def names(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def queue_names(text: str) -> list[str]:
    return [queues.ALIASES.get(name, name) for name in names(text)]


class Command(FluxoCommand):
    help = "Execute runs, polls and rules, like `celery -A fluxo worker`."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--queues", type=queue_names, default=[], help=f"default: all of {', '.join(queues.ALL)}"
        )
        parser.add_argument("--beat", action="store_true", help="also be a beat")

    def handle(self, **options: Any) -> None:
        for name in options["queues"]:
            if name not in queues.ALL:
                raise CommandError(unknown("queue", name, [*queues.ALL, *queues.ALIASES]))
        from fluxo.processes.celery_app import app

        # Celery warns root of pickled messages, which Fluxo does not accept.
        warnings.simplefilter("ignore", SecurityWarning)
        worker = app.Worker(
            hostname=f"fluxo-{os.getpid()}@%h",
            queues=options["queues"],
            beat=options["beat"],
            offers=options.get("offers", ()),
            quiet=True,
            without_mingle=True,
        )
        worker.start()
        sys.exit(worker.exitcode)
