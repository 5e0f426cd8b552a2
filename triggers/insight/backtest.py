"""What a change would have done to the stored events.

The events go through the definition as it is and as it would be, and the two results are compared. So the
answer is about this change alone, whatever else was edited since the events came.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, OuterRef
from django.utils import timezone

from fluxo.core.definitions.apply import Report, apply, trial
from fluxo.core.models import Change, Organization
from fluxo.db import history, payloads
from triggers.insight import attempts
from triggers.insight.simulation import Fate, Simulation
from triggers.models import Event, Trigger, Verdict
from triggers.pipeline import Incoming, Plan, plan_of

_EVENTS_PER_QUERY = 1000
_EXAMPLES = 10
_WORDS = {
    "more": "{:,} more would start",
    "fewer": "{:,} fewer would start",
    "workflow": "{:,} would go to another workflow",
    "parameters": "{:,} would get other parameters",
    "time": "{:,} would start at another time",
    "verdict": "{:,} would not start for another reason",
}
# These decide which events come at all, and only those that came are stored.
_SHAPE_THE_EVENTS = ("with", "items", "schedule", "timezone", "credential")


@dataclass
class Backtest:
    examined: int = 0
    differences: Counter[str] = field(default_factory=Counter)
    examples: list[dict[str, Any]] = field(default_factory=list)
    not_judged: list[str] = field(default_factory=list)

    @property
    def changed(self) -> int:
        return self.differences.total()

    @property
    def summary(self) -> str:
        *first, last = [
            words.format(self.differences[name]) for name, words in _WORDS.items() if self.differences[name]
        ] or ["none would differ"]
        told = f"{', '.join(first)} and {last}" if first else last
        return f"Of {self.examined:,} event{'s' * (self.examined != 1)}, {told}."

    @property
    def details(self) -> list[str]:
        examples = [
            f"{each['id']}: {each['before']['verdict']}, would be {each['after']['verdict']}. {each['after']['reason']}"
            for each in self.examples
        ]
        return [*examples, *(f"Not judged: {note}" for note in self.not_judged)]

    def compare(self, key: UUID, event_id: str, before: Fate, after: Fate) -> None:
        self.examined += 1
        if difference := _difference(before, after):
            self.differences[difference] += 1
            # Every sort of difference gets an example, however many there are of another.
            if len(self.examples) < _EXAMPLES or self.differences[difference] == 1:
                self.examples.append(
                    {"event": key, "id": event_id, "before": _shown(before), "after": _shown(after)}
                )


def _difference(before: Fate, after: Fate) -> str | None:
    if before.starts != after.starts:
        return "more" if after.starts else "fewer"
    differs = {
        "workflow": before.workflow != after.workflow,
        "parameters": before.parameters != after.parameters,
        "time": before.at != after.at,
        "verdict": before.verdict != after.verdict,
    }
    return next((name for name, does in differs.items() if does), None)


def _shown(fate: Fate) -> dict[str, Any]:
    return {"verdict": fate.verdict.value, "workflow": fate.workflow, "reason": fate.reason}


def backtest(trigger: Trigger, definition: dict[str, Any], actor: str, most: int | None = None) -> Backtest:
    """Compare the verdicts for the newest `most` events, or all. Raises `Refused` for an invalid definition."""
    organization = trigger.organization
    _, results = try_out(
        organization,
        lambda: apply(organization, {"triggers": {trigger.slug: definition}}, actor=actor),
        always=trigger.slug,
        most=most,
    )
    return results[trigger.slug]


def try_out(
    organization: Organization | None,
    change: Callable[[], Report],
    always: str | None = None,
    most: int | None = None,
) -> tuple[Report, dict[str, Backtest]]:
    """Make the change, undo it, and backtest each trigger with events whose decisions it could alter."""
    existing = Trigger.objects.filter(organization=organization, removed_at=None)
    slugs = dict(existing.values_list("slug", "pk"))
    with_events = set(
        existing.filter(Exists(Event.objects.filter(trigger=OuterRef("pk")))).values_list("slug", flat=True)
    )
    with trial():
        report = change()
        touched = with_events & _touched(report.changes, with_events) | {always}
        kept = [slug for slug in slugs if slug in touched and not plan_of(slugs[slug]).trigger.removed_at]
        involved = {slug: _involved(plan_of(slugs[slug]), slugs) for slug in kept}
        after = {pk: _loaded(plan_of(pk)) for own in involved.values() for pk in own}
    results = {}
    for slug in kept:
        before = {pk: plan_of(pk) for pk in involved[slug] | _involved(plan_of(slugs[slug]), slugs)}
        # A trigger that only cancels before the change does nothing after it, so it is left out there.
        results[slug] = _run(slugs[slug], before, {pk: after[pk] for pk in involved[slug]}, most)
    return report, results


def _touched(changes: list[Change], candidates: set[str]) -> set[str]:
    shared = ("organization", "environments", "types", "workflows")
    if any(change.section in shared and change.summary != "created" for change in changes):
        return candidates
    return {change.slug for change in changes if change.section == "triggers"}


def _involved(plan: Plan, slugs: dict[str, int]) -> set[int]:
    return {plan.trigger.pk, *(slugs[slug] for slug in plan.spec.cancel_on if slug in slugs)}


def _loaded(plan: Plan) -> Plan:
    plan.catalog.variables(plan.spec.environment)  # now, while the trial's rows still exist
    return plan


def _stored(trigger_ids: set[int], after: UUID | None) -> Iterator[Any]:
    events = (
        attempts.only_latest(Event.objects.filter(trigger__in=trigger_ids))
        .order_by("key")
        .defer("trace", "reason")
    )
    batch = list((events.filter(key__gt=after) if after else events)[:_EVENTS_PER_QUERY])
    while batch:
        payloads.preload(batch)
        yield from batch
        batch = list(events.filter(key__gt=batch[-1].key)[:_EVENTS_PER_QUERY])


def _run(trigger_id: int, before: dict[int, Plan], after: dict[int, Plan], most: int | None) -> Backtest:
    result = Backtest(not_judged=list(_blind_spots(before[trigger_id], after[trigger_id])))
    newest = Event.objects.filter(trigger=trigger_id).order_by("-key").values_list("key", flat=True)
    if too_old := most and next(iter(newest[most : most + 1]), None):
        result.not_judged.append(f"events before the newest {most:,}. `fluxo apply --dry-run` takes all.")
    with_ids = Event.objects.filter(trigger__in=before, id_key__isnull=False).values_list("id_key")
    repeated = {id_key for id_key, _ in with_ids.annotate(count=Count("id_key")).filter(count__gt=1)}
    worlds, held = (Simulation(before), Simulation(after)), {}
    for event in _stored(set(before), too_old or None):
        incoming, own = Incoming.of(event), event.trigger_id == trigger_id
        if event.duplicate_of and not event.first_is_kept:  # so the simulation's ledger lacks the id
            incoming.verdict = Verdict.DUPLICATE
        for world in worlds:
            if event.trigger_id in world.plans:
                world.receive(
                    event.trigger_id,
                    event.key,
                    incoming,
                    event.created_at,
                    id_repeats=event.id_key in repeated,
                )
        if own and any(world.fates[event.key].verdict == Verdict.HELD for world in worlds):
            held[event.key] = event.event_id
        elif own:
            result.compare(event.key, event.event_id, *(world.fates.pop(event.key) for world in worlds))
    for world in worlds:
        world.finish(timezone.now())
    for key, event_id in held.items():
        result.compare(key, event_id, *(world.fates[key] for world in worlds))
    return result


def _blind_spots(before: Plan, after: Plan) -> Iterator[str]:
    old, new = before.trigger.definition, after.trigger.definition
    if keys := [key for key in _SHAPE_THE_EVENTS if old.get(key) != new.get(key)]:
        yield f"the change to {', '.join(keys)} may bring other events, and only those that came are stored."
    if before.spec.concurrency or after.spec.concurrency:
        yield "concurrency, since it depends on how long runs take. Those that would wait count as started."
    if after.kind.is_rule:
        yield (
            "changes that the rule did not watch, and contacts that did not match in a schedule "
            "or an import: they are not stored."
        )
        if after.spec.recheck:
            yield "a recheck sees the contact as it was at the event, not as it was when the run was due."
    older = Change.objects.filter(
        organization=before.organization,
        section="triggers",
        slug=before.trigger.slug,
        at__lt=history.kept_since(),
    )
    if (before.spec.has_limits or after.spec.has_limits) and older.exists():
        yield "what pruned events had used of the limits."
