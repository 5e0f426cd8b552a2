from argparse import ArgumentParser
from typing import Any

from fluxo.core.management.base import FluxoCommand
from fluxo.processes import launch


class Command(FluxoCommand):
    help = "Serve webhooks, the API and the console."

    def add_arguments(self, parser: ArgumentParser) -> None:
        launch.add_address_arguments(parser)

    def handle(self, *, host: str, port: int, web_processes: int, **options: Any) -> None:
        launch.take_address(host, port)
        launch.become("fluxo.processes.web", host, port, web_processes)
