from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from pydantic import TypeAdapter, ValidationError

from fluxo import db
from fluxo.processes.management.commands import worker
from fluxo.schema import specs
from fluxo.work import queues


class Command(worker.Command):
    help = "Be a worker that also takes the polls of triggers whose demands it meets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--offers", type=worker.names, required=True, help="such as office-network,scans")
        super().add_arguments(parser)

    def handle(self, **options: Any) -> None:
        if not options["offers"]:
            raise CommandError("Name what this agent offers, such as --offers office-network.")
        for offer in options["offers"]:
            try:
                TypeAdapter(specs.Slug).validate_python(offer)
            except ValidationError:
                raise CommandError(
                    f'No trigger can demand "{offer}": use letters, digits, - and _.'
                ) from None
        if options["queues"] and queues.POLLS not in options["queues"]:
            raise CommandError(f"An agent needs the queue {queues.POLLS}.")
        if not db.is_postgres():
            self.stderr.write(
                "This agent uses the database in FLUXO_HOME. On another machine it needs DATABASE_URL."
            )
        super().handle(**options)
