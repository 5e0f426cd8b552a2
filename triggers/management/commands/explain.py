from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import datetime
from types import SimpleNamespace
from typing import Any

from django.core.management import CommandError

from fluxo.core.management import remote
from fluxo.core.management.base import FluxoCommand
from fluxo.core.models import Organization
from fluxo.db.fields import for_terminal
from fluxo.schema.problems import unknown
from triggers.insight.explain import Explanation, ask, ask_organization
from triggers.models import Trigger
from triggers.pipeline import plan_of


class Command(FluxoCommand):
    help = "Say why a trigger fired or did not. Without a question: what happened last."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("org", help="the organization's slug or key")
        parser.add_argument(
            "trigger", nargs="?", help="the trigger's slug; by default all that are concerned"
        )
        question = parser.add_mutually_exclusive_group()
        question.add_argument("--event", metavar="ID")
        question.add_argument("--subject", help="a subject, or a contact's id")
        question.add_argument("--at", metavar="ISO", help="without an offset, in the trigger's zone")
        question.add_argument("--text", dest="q", help="an id, a subject, or any text in what was received")
        remote.add_url_argument(parser)

    def handle(
        self, *, org: str, trigger: str | None, at: str | None, url: str | None, **options: Any
    ) -> None:
        question = {name: options[name] for name in ("event", "subject", "q")}
        if not (trigger or any(question.values())):
            raise CommandError("Name a trigger, or ask all of them with --event, --subject or --text.")
        if url:
            route = ("triggers", trigger, "explain") if trigger else ("explain",)
            explanation = _from_json(remote.call(url, org, *route, at=at, **question))
        else:
            explanation = _ask(Organization.named(org), trigger, at, question)
        lines = _lines(explanation) if trigger else _by_trigger(explanation)
        self.stdout.write("\n".join(map(for_terminal, lines)))


def _ask(organization: Organization, trigger: str | None, at: str | None, question: Any) -> Explanation:
    if not trigger:
        return ask_organization(organization, **question)
    triggers = dict(Trigger.objects.filter(organization=organization).values_list("slug", "pk"))
    if trigger not in triggers:
        raise CommandError(unknown("trigger", trigger, triggers))
    return ask(plan_of(triggers[trigger]), at=at, **question)


def _from_json(data: dict[str, Any]) -> Any:
    """Give the API's response the attributes of an `Explanation`."""
    triggers = [_from_json(each) for each in data.get("triggers", ())]
    saved_at = data.get("saved_at")
    change = saved_at and SimpleNamespace(actor=data["saved_by"], at=datetime.fromisoformat(saved_at))
    return SimpleNamespace(**{"note": None} | data | {"triggers": triggers, "change": change})


def _by_trigger(explanation: Explanation) -> Iterator[str]:
    if not explanation.triggers or (explanation.match != "exact" and len(explanation.triggers) == 1):
        yield from _lines(explanation)
        return
    for each in explanation.triggers:
        yield from _lines(each, lead=f"{each.trigger}: ")
    if explanation.note:
        yield explanation.note


def _lines(explanation: Explanation, lead: str = "") -> Iterator[str]:
    yield lead + explanation.summary
    for stage in explanation.trace:
        yield f"  {'passed ' if stage['passed'] else 'stopped'} {stage['stage']}: {stage['detail']}"
        for each in stage.get("clauses", ()):
            note = f" ({each['note']})" if "note" in each else ""
            yield f"            {each['clause']} = {each['value']}{note}"
    if change := explanation.change:
        yield f"  The definition then was the one saved by {change.actor} at {change.at:%Y-%m-%d %H:%M:%S} UTC."
