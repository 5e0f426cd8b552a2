"""Past events as samples for the editors of triggers and workflows."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.utils import timezone

from fluxo import expressions, jsontext
from fluxo.core.models import Organization
from runs.console.samples import OFFERED, Sample, label
from triggers.models import Event, Trigger, Verdict
from triggers.pipeline import Incoming, plan_of
from triggers.pipeline.cases import Case

_LONGEST_ID = 24


def recent_events(triggers: Iterable[int], *, without_run: bool = False) -> dict[str, str]:
    found: list[tuple[Any, ...]] = []
    for trigger in triggers:
        latest = Event.objects.filter(trigger=trigger).order_by("-key")
        found += latest.values_list("key", "event_id", "created_at", "verdict", "run")[: 2 * OFFERED]
    suitable = [
        (f"event:{key}", label(f"Event {name[-_LONGEST_ID:]}", at, verdict))
        for key, name, at, verdict, run in sorted(found, reverse=True)
        if verdict not in (Verdict.DUPLICATE, Verdict.REJECTED) and not (run and without_run)
    ]
    return dict(suitable[:OFFERED])


def case_of(organization: Organization, key: Any) -> Case | None:
    event = Event.objects.filter(organization=organization, key=key).first()
    if event is None or not Trigger.objects.filter(pk=event.trigger_id, removed_at=None).exists():
        return None
    return Case(plan_of(event.trigger_id), Incoming.of(event), timezone.now(), key=event.key)


def sample_of(case: Case, route: dict[str, Any]) -> Sample:
    """Give the event the parameters that this route, which may be unfinished, would make of it."""
    item, plan = case.event.item, case.plan
    parameters = dict.fromkeys(plan.item_names, item)
    if plan.kind.fills_parameters and isinstance(item, dict):
        parameters |= item
    if isinstance(templates := route.get("parameters"), dict) and not case.error:
        # Saving refuses a secret variable here, so it gets no true value either.
        case.scope.values = {**case.scope.values, "Env": case.scope.mask(case.scope.values["Env"])}
        case.scope.read_file = expressions.inline_content
        with suppress(expressions.ExpressionError):
            parameters |= jsontext.normalise(expressions.render_structure(templates, case.scope))
    if isinstance(name := route.get("parameter"), str):
        parameters[name] = [item] if plan.spec.batch else item
    return Sample(plan.spec.environment, jsontext.normalise(case.context), parameters)
