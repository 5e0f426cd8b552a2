"""One test's Fluxo: its clock, its schedules, its contacts, the pipeline and the workers."""

import heapq
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from fluxo.core.models import Organization
from fluxo.expressions import as_moment
from fluxo.schema.problems import Problem, Refused
from runs.offline.driver import Stop
from triggers.contacts import attributes, changes, dead_letters, reading
from triggers.contacts.changes import Edit, Occurrence, Origin
from triggers.contacts.channels import channel_named, channels_of
from triggers.contacts.models import Pending, Source
from triggers.contacts.rules.scheduled import ContactSchedule
from triggers.kinds.timer import Timer
from triggers.models import Verdict
from triggers.pipeline import Incoming, Plan, split
from triggers.pipeline.cases import Case
from triggers.pipeline.decide import decide
from triggers.pipeline.facts import Facts
from triggers.polling import backlog
from triggers.polling.kind import PollingKind
from triggers.polling.source import PollFailed
from triggers.spec.events import part_id, planned_id
from triggers.testing.pipeline import Pipeline
from triggers.testing.spec import Test, TestEvent
from triggers.testing.workers import Workers

MAX_EVENTS = 10_000
_START = "2026-01-05T00:00"  # a Monday


class World:
    def __init__(self, organization: Organization, plans: dict[str, Plan], test: Test) -> None:
        self._organization, self._plans = organization, plans
        self._zone, self._channels = ZoneInfo(organization.timezone), channels_of(organization.pk)
        self.now = self._moment(test.events[0].at or _START)
        self.pipeline = Pipeline({plan.trigger.pk: plan for plan in plans.values()})
        self.workers = Workers(self.pipeline, test.results, lambda: self.now)
        self._events = 0
        chosen = [plan for slug, plan in plans.items() if test.schedules is None or slug in test.schedules]
        self._times = heapq.merge(*(_times_of(plan, self.now) for plan in chosen))
        self._next_time = next(self._times, None)

    def play(self, event: TestEvent) -> None:
        """Let it happen, and run all that is due. Raises `Stop`, or `Refused` if the event is wrong."""
        if event.trigger:
            self._receive(self._plans[event.trigger], event)
        elif event.channel:
            self._write_contact(event.channel, event)
        else:
            self._move_to(self.now + event.after if event.after else self._moment(event.at))
        self._settle()

    def _moment(self, text: str | None) -> datetime:
        moment = as_moment(text, self._zone)
        assert moment
        return moment.astimezone(UTC)

    def _move_to(self, end: datetime) -> None:
        if not self.now <= end < datetime(9000, 1, 1, tzinfo=UTC):
            now = f"{self.now.astimezone(self._zone):%Y-%m-%dT%H:%M:%S}"
            raise Refused(f"The clock is at {now}, and cannot go there. Only a first `at` sets it freely.")
        while (due_at := self._due_at()) and due_at <= end:
            self.now = max(self.now, due_at)
            while self._next_time and self._next_time[0] <= self.now:
                self._on_schedule(self._plans[self._next_time[1]])
                self._next_time = next(self._times, None)
            self._settle()
        self.now = end

    def _due_at(self) -> datetime | None:
        times = (self.pipeline.due_at, self.workers.due_at, self._next_time[0] if self._next_time else None)
        return min(filter(None, times), default=None)

    def _settle(self) -> None:
        while True:
            self._evaluate_rules()
            self.pipeline.advance(self.now)
            for run in self.pipeline.take_runs():
                self.workers.start(run)
            if not self.workers.work():
                return

    def _fire(self, plan: Plan, events: list[Incoming], by: str | None = None, by_hand: bool = False) -> None:
        self._events += len(events) or 1
        if self._events > MAX_EVENTS:
            slug = plan.trigger.slug
            raise Stop(f"It was stopped at the limit of {MAX_EVENTS:,} events in a test, at one of {slug}.")
        for topic in sorted(self.pipeline.fire(plan, events, self.now, by, by_hand)):
            self.workers.announce(topic)

    def _receive(self, plan: Plan, given: TestEvent) -> None:
        if given.contact:
            if not plan.channel:
                raise Refused(Problem(("contact",), "Only the event of a rule has a contact."))
            self._write_contact(plan.channel, given)
            Pending.objects.all().delete()  # this only says how the contact is, so no other rule hears of it
        if given.parent is None:
            events = self._as_polled(plan, given.item) or plan.kind.sample(plan, given.item, given.contact)
        else:
            events = [Incoming(given.item, parent=given.parent)]
        for index, event in enumerate(events):
            event.meta = event.meta | given.meta
            if given.id and not event.id:
                is_part = given.parent is None and event.parent is not None
                event.id = part_id(given.id, index) if is_part else given.id
        # The event of a timer is Start now, which also works while it is disabled.
        self._fire(plan, events, given.by, by_hand=isinstance(plan.kind, Timer))

    def _as_polled(self, plan: Plan, item: Any) -> list[Incoming]:
        """Return the item's events, if its kind takes their ids from the item."""
        try:
            found = plan.kind.as_found(plan, item, self.now) if isinstance(plan.kind, PollingKind) else None
        except PollFailed as failure:
            raise Refused(Problem(("item",), str(failure))) from None
        if found is None:
            return []
        event = Incoming(found.item, found.id)
        return split(plan, backlog.unreadable(event, found.unreadable) if found.unreadable else event)

    def _write_contact(self, slug: str, given: TestEvent) -> None:
        channel = channel_named(self._organization.pk, slug)
        if faults := list(filter(None, map(channel.audience_fault, [*given.join, *given.leave]))):
            raise Refused(*faults)
        item = {"event": given.event, "properties": given.properties}
        edit = Edit(
            given.contact,
            attributes.checked(given.attributes, channel.spec.types),
            join=given.join,
            leave=given.leave,
            events=[Occurrence(Source.TRACKED, item)] if given.event else [],
        )
        changes.write_one(channel, edit, Origin("a test"))

    def _evaluate_rules(self) -> None:
        if not (self._channels and (rows := list(Pending.objects.order_by("pk")))):
            return
        Pending.objects.all().delete()
        rules = [plan for plan in self._plans.values() if plan.channel and plan.trigger.enabled]
        for row in rows:
            for plan in sorted(rules, key=lambda plan: not plan.cancels):
                if plan.kind.name == row.kind and self._channels[plan.channel or ""].pk == row.channel_id:
                    event = dead_letters.read(row)
                    event.time = self.now
                    if not plan.kind.mismatch(plan, event):
                        self._fire(plan, [event])

    def _on_schedule(self, plan: Plan) -> None:
        if isinstance(plan.kind, ContactSchedule):
            self._fire(plan, list(self._matching_contacts(plan)))
            return
        event = Incoming(None, planned_id(plan.trigger.slug, self.now))
        if plan.settings.overlap == "skip" and (
            self.workers.unfinished[plan.trigger.pk] or self.pipeline.holds_a_run(plan)
        ):
            event.verdict, event.reason = Verdict.OVERLAP, "Skipped: an earlier run had not finished."
        self._fire(plan, [event])

    def _matching_contacts(self, plan: Plan) -> Iterator[Incoming]:
        """As in a live pass, a contact that does not match makes no event."""
        for batch, _ in reading.batches(self._channels[plan.channel or ""], plan.settings.audience):
            for event in (Incoming(None, contact=each.values) for each in batch):
                verdict = decide(Case(plan, event, self.now), Facts()).verdict
                if plan.cancels or verdict not in (Verdict.FILTERED, Verdict.NO_ROUTE):
                    yield event


def _times_of(plan: Plan, start: datetime) -> Iterator[tuple[datetime, str]]:
    """A source is not polled in a test, so its schedule has no times."""
    if plan.spec.schedule and plan.trigger.enabled and isinstance(plan.kind, Timer | ContactSchedule):
        yield from (
            (time, plan.trigger.slug) for time in plan.spec.schedule.times_after(start, plan.zone, start)
        )
