"""Explains what a trigger did, or did not do, at a given time."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from fluxo.core.models import Heartbeat
from fluxo.db import history
from fluxo.work.health import DOWN_AFTER, TICK
from triggers import search
from triggers.insight.explain.explanation import Explanation, from_kind
from triggers.insight.explain.stories import explain_event, latest
from triggers.insight.past import Past, created_at
from triggers.models import Event, Outage, Verdict
from triggers.pipeline import Plan
from triggers.spec.events import planned_id
from triggers.spec.kinds import Question

_NEAR = timedelta(minutes=1)
_INSTANT = timedelta(microseconds=1)


def about_time(plan: Plan, question: Question, at: datetime) -> Explanation:
    past, when = Past.at(plan, at), plan.clock(at)
    if not past.changes:
        created = plan.clock(created_at(plan.trigger))
        return _nearest(plan, at) or Explanation(
            f"The trigger did not exist yet at {when}: it was created at {created}."
        )
    if past.definition is None:
        return Explanation(
            f"The trigger did not exist at {when}: it was removed at {plan.clock(past.changes[0].at)}."
        )
    planned = _planned_time(past, at)
    found = (
        planned and latest(*search.having_id(planned_id(plan.trigger.slug, planned), trigger=plan.trigger.pk))
    ) or None
    if not found and not (planned and plan.kind.name == "timer"):
        found = _nearest(plan, at)
    explanation = found or _why_nothing_at(plan, question, past, at, planned)
    explanation.change = explanation.change or past.changes[0]
    return explanation


def _planned_time(past: Past, at: datetime) -> datetime | None:
    """The scheduled time that someone means: `at` itself or, for a time without seconds, one in that minute."""
    if not past.schedule:
        return None
    first = next(past.schedule.times_after(at - _INSTANT, past.zone, past.schedule_set_at), None)
    return first if first and first - at < (timedelta(seconds=1) if at.second else _NEAR) else None


def _nearest(plan: Plan, at: datetime) -> Explanation | None:
    own = Event.objects.filter(trigger=plan.trigger).exclude(verdict=Verdict.MISSED)
    after = history.between(own, at, at + _NEAR).order_by("key").first()
    before = history.between(own, at - _NEAR, at).order_by("-key").first()
    nearest = min(filter(None, (after, before)), key=lambda event: abs(event.created_at - at), default=None)
    return explain_event(nearest) if nearest else None


def _why_nothing_at(
    plan: Plan, question: Question, past: Past, at: datetime, planned: datetime | None
) -> Explanation:
    when, schedule = plan.clock(planned or at), past.schedule
    if schedule and not planned and plan.kind.counts_every_time:
        following = next(schedule.times_after(at, past.zone, past.schedule_set_at), None)
        then = f"; the next was {plan.clock(following)}" if following else ""
        return Explanation(
            f'{when} is not a scheduled time: the schedule was "{schedule.words}" in {past.zone.key}{then}.'
        )
    if (planned or at) > timezone.now():
        return Explanation(f"{when} has not come yet.")
    if (past.definition or {}).get("enabled") is False:
        change = past.last_change_of("enabled")
        lead = f"{when} was skipped" if planned else f"Nothing started at {when}"
        return Explanation(f"{lead}: the trigger was disabled on {plan.clock(change.at)} by {change.actor}.")
    if at < history.kept_since():
        return Explanation(
            f"The history of {when} is pruned: it is kept for {settings.FLUXO_HISTORY_DAYS} days."
        )
    down = _downtime(plan, planned or at)
    if down and schedule:
        return Explanation(f"Nothing fired at {when}: Fluxo was down {down}.")
    also = f"; beat was down {down}, and Fluxo may have been out of reach" if down else ""
    return from_kind(plan, question) or Explanation(
        f"No event came within a minute of {when}{also}.", match="none"
    )


def _downtime(plan: Plan, moment: datetime) -> str | None:
    if outage := Outage.objects.filter(began__lt=moment, ended__gte=moment).first():
        return f"from {plan.clock(outage.began)} to {plan.clock(outage.ended)}"
    last = Heartbeat.objects.filter(name=TICK, seen_at__lt=min(moment, timezone.now() - DOWN_AFTER)).first()
    return f"from {plan.clock(last.seen_at)}, and beat is not back" if last else None
