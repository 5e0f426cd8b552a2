"""The step that waits for an event. Events are history already, so it looks there; the inbox says when."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Annotated, Any

from pydantic import Field

from fluxo.core.catalog import Catalog
from fluxo.db import plain
from fluxo.db.compiled import Compiled, Slot
from fluxo.db.keys import digest
from fluxo.expressions import parse_template
from fluxo.schema import specs
from fluxo.schema.problems import Problem, unknown
from runs import inbox
from runs.actions.base import Action, Output, Pause, StepContext, StepError, actions
from runs.actions.templated import OrTemplate, filled_in
from runs.models import TakenEvent
from triggers.models import Event, Trigger, Verdict
from triggers.pipeline import awaited, policies, waits
from triggers.pipeline.cases import Case
from triggers.pipeline.decisions import Decision
from triggers.pipeline.plans import plan_named, plan_of
from triggers.spec import events
from triggers.spec.events import Incoming
from triggers.spec.kinds import kinds

_READ_AT_ONCE = 20


@actions.register
class WaitFor(Action):
    name, label, effect = waits.ACTION, "Wait for an event", "database"
    result_fields = "arrived item"

    class Settings(specs.Spec):
        trigger: Annotated[specs.Slug, specs.Hint(choices="triggers")]
        subject: specs.Template = Field(description="Whose event, such as {Order.id}.")
        timeout: Annotated[specs.Structure, OrTemplate(specs.Duration)] = Field(
            None, description="After this long the run goes on without it. By default it waits for ever."
        )

    def check(self, settings: Any, catalog: Catalog, environment: str | None) -> Iterator[Problem]:
        triggers, slug = (
            Trigger.objects.filter(organization=catalog.organization, removed_at=None),
            settings.trigger,
        )
        trigger = triggers.filter(slug=slug).first()
        if environment is not None:
            if trigger and trigger.environment != environment:
                said = (
                    f'"{slug}" is in {trigger.environment}, so runs in {environment} take events from there.'
                )
                yield Problem(("trigger",), said, is_warning=True)
        elif trigger is None:
            yield Problem(("trigger",), unknown("trigger", slug, triggers.values_list("slug", flat=True)))
        elif not (trigger.definition.get("subject") or kinds[trigger.kind].is_rule):
            yield Problem(("trigger",), f'"{slug}" needs a `subject`, to tell whose event it is.')

    def prepare(self, step: StepContext) -> None:
        """The subject and the end of the wait are settled once, and are the result while the step waits."""
        settings = step.settings
        if step.paused:
            step.prepared = step.paused
        elif subject := parse_template(settings.subject).complete_text(step.scope):
            timeout = filled_in(step, "timeout")
            until = (step.scope.now + timeout).isoformat() if timeout else None
            step.prepared = {"trigger": settings.trigger, "subject": subject, "until": until}
        else:
            raise StepError(f"The subject {settings.subject} came out empty.")

    def execute(self, step: StepContext) -> Output | Pause:
        wanted = step.prepared
        until = datetime.fromisoformat(wanted["until"]) if wanted["until"] else None
        if (plan := plan_named(step.run.organization_id, step.settings.trigger)) is None:
            raise StepError(f'The trigger "{step.settings.trigger}" no longer exists.')
        event = next(filter(_counts, _untaken(step, plan.trigger.pk, wanted["subject"], until)), None)
        if event is None and (until is None or step.scope.now < until):
            inbox.subscribe(
                step.run.key, step.idempotency_key, events.subject_key(plan.trigger.pk, wanted["subject"])
            )
            return Pause(until, wanted)
        if step.paused:
            inbox.unsubscribe(step.idempotency_key)
        if event is None:
            return {"arrived": False, "item": None}
        TakenEvent.objects.create(run_id=step.run.key, event=event.key)
        return {"arrived": True, "item": event.item}

    resume = execute


@cache
def _of_subject() -> Compiled:
    rows = Event.objects.filter(subject_key__among=Slot("keys"), trigger=Slot("trigger"))
    return Compiled(rows.order_by("subject_key", "key").values_list("pk"))


def _untaken(step: StepContext, trigger: int, subject: str, until: datetime | None) -> Iterator[Event]:
    """Yield the subject's events since the run's own, oldest first. One that came too late is left for a later step."""
    if not _of_subject()(1, keys=plain.keys([digest(subject)]), trigger=trigger):
        return  # as when most waits begin
    taken = TakenEvent.objects.filter(run=step.run.key).values("event")
    rows = Event.objects.filter(subject_key=digest(subject), trigger=trigger).exclude(key__in=taken)
    rows = rows.exclude(verdict=Verdict.DUPLICATE).defer("item", "envelope").order_by("key")
    rows, after = rows.filter(created_at__lte=until) if until else rows, step.run.event or step.run.key
    while page := list(rows.filter(key__gt=after)[:_READ_AT_ONCE]):
        yield from page
        if len(page) < _READ_AT_ONCE:
            return
        after = page[-1].key


def _counts(event: Event) -> bool:
    """As for `cancel_on`: it was new and met its trigger's condition, whatever became of its own run."""
    if event.verdict == Verdict.LIMITED:  # which is decided before the condition is
        case = Case(plan_of(event.trigger_id), Incoming.of(event), event.created_at, key=event.key)
        return not (case.error or policies.test_condition(Decision(case), "condition", ""))
    was_held = any(stage["stage"] == "hold" and stage["passed"] for stage in event.trace)
    return was_held or event.verdict in awaited.MAY_COUNT
