from typing import Any

from fluxo.core.management.base import FluxoCommand
from fluxo.processes import beat, worker


class Command(FluxoCommand):
    help = "Fire schedules. Any number of beats can share a database."

    def handle(self, **options: Any) -> None:
        beat.run(worker.stop_signal())
