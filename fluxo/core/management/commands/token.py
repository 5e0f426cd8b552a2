from argparse import ArgumentParser
from typing import Any

from fluxo.core import changes
from fluxo.core.management.base import FluxoCommand
from fluxo.core.models import ApiToken, Organization, Role


class Command(FluxoCommand):
    help = "Create an API token and print it. It is not shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("org", help="the organization's slug or key")
        parser.add_argument("--role", choices=Role.VIEW.and_above(), default=Role.MANAGE.value)
        parser.add_argument("--name", default="command line", help="how the console lists it")

    def handle(self, *, org: str, role: str, name: str, **options: Any) -> None:
        token = ApiToken(organization=Organization.named(org), role=role, name=name[:100])
        self.stdout.write(token.issue())
        changes.record(token.organization, changes.TOKENS, token.name, self.actor, after={"role": role})
