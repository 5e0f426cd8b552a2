from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from fluxo import db
from fluxo.core.management.base import FluxoCommand
from fluxo.processes import worker
from fluxo.schema.problems import unknown
from fluxo.work import queues


def names(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


class Command(FluxoCommand):
    help = "Execute runs, polls and rules."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--queues", type=names, default=[], help=f"default: all of {', '.join(queues.ALL)}"
        )
        parser.add_argument("--beat", action="store_true", help="also be a beat")

    def handle(self, **options: Any) -> None:
        for name in options["queues"]:
            if name not in queues.ALL:
                raise CommandError(unknown("queue", name, queues.ALL))
        db.release()
        worker.run(
            options["queues"] or queues.ALL, offers=options.get("offers", ()), with_beat=options["beat"]
        )
