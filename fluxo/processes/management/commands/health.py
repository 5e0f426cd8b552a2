import socket
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from fluxo.core.management.base import FluxoCommand
from fluxo.work import health


class Command(FluxoCommand):
    help = "Exit with 0 if beat, or a worker on this host, is alive. For a container's health check."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("role", choices=["worker", "beat"])

    def handle(self, *, role: str, **options: Any) -> None:
        wanted = health.TICK if role == "beat" else socket.gethostname()
        if not (own := [each for each in health.alive() if each.name.partition(":")[0] == wanted]):
            raise CommandError(f"No {role} gave a sign of life in the last {health.DOWN_AFTER.seconds} s.")
        if stalled := health.stalled_queues({queue for each in own for queue in each.queues}):
            raise CommandError(health.stalled_sentence(stalled))
