from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from fluxo.core.management.base import FluxoCommand
from fluxo.core.models import Organization
from fluxo.db.fields import for_terminal
from fluxo.schema.problems import unknown
from triggers.insight.explain import ask
from triggers.models import Trigger
from triggers.pipeline import plan_of


class Command(FluxoCommand):
    help = "Say why a trigger fired or did not. Without a question: what happened last."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("org", help="the organization's slug or key")
        parser.add_argument("trigger", help="the trigger's slug")
        question = parser.add_mutually_exclusive_group()
        question.add_argument("--event", metavar="ID")
        question.add_argument("--subject", help="a subject, or a contact's id")
        question.add_argument("--at", metavar="ISO", help="without an offset, in the trigger's zone")
        question.add_argument("--text", dest="q", help="any text in what was received")

    def handle(self, *, org: str, trigger: str, **options: Any) -> None:
        triggers = dict(
            Trigger.objects.filter(organization=Organization.named(org)).values_list("slug", "pk")
        )
        if trigger not in triggers:
            raise CommandError(unknown("trigger", trigger, triggers))
        explanation = ask(
            plan_of(triggers[trigger]), **{name: options[name] for name in ("event", "subject", "at", "q")}
        )
        lines = [explanation.summary]
        for stage in explanation.trace:
            lines.append(
                f"  {'passed ' if stage['passed'] else 'stopped'} {stage['stage']}: {stage['detail']}"
            )
            lines += [
                f"            {each['clause']} = {each['value']}"
                + (f" ({each['note']})" if "note" in each else "")
                for each in stage.get("clauses", ())
            ]
        if change := explanation.change:
            lines.append(
                f"  The definition then was the one saved by {change.actor} at {change.at:%Y-%m-%d %H:%M:%S} UTC."
            )
        self.stdout.write("\n".join(map(for_terminal, lines)))
