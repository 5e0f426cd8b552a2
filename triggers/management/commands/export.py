from argparse import ArgumentParser
from typing import Any

from fluxo.core.definitions import yaml_file
from fluxo.core.definitions.document import export
from fluxo.core.management import remote
from fluxo.core.management.base import FluxoCommand
from fluxo.core.models import Organization


class Command(FluxoCommand):
    help = "Print an organization as YAML, without secrets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("org", help="the organization's slug or key")
        remote.add_url_argument(parser)

    def handle(self, *, org: str, url: str | None, **options: Any) -> None:
        document = remote.call(url, org, "export") if url else export(Organization.named(org))
        self.stdout.write(yaml_file.dump(document))
