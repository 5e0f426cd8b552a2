from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest

from fluxo.core.management.base import FluxoCommand
from fluxo.people import accounts, locks, second_factor
from fluxo.schema.problems import Refused


class Command(FluxoCommand):
    help = "Remove an account's second factor and its recovery codes, for someone who has lost both."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the username")

    def handle(self, *, name: str, **options: Any) -> None:
        if not (user := User.objects.filter(username=accounts.username_for(name)).first()):
            raise Refused(f'There is no account "{name}".')
        if not second_factor.is_on(user):
            raise Refused(f"{user} has no second factor.")
        second_factor.remove(user)
        locks.lift(HttpRequest(), user)
        accounts.note(user, self.actor, "second factor removed")
        self.stdout.write(f"{user} can now sign in without a code.")
