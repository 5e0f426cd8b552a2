"""The one queue per subject in which runs wait for `throttle` and `concurrency`. Pure."""

from bisect import bisect_right, insort
from datetime import datetime, timedelta

from fluxo.schema.specs import Rate, write_duration
from triggers.pipeline.cases import Case
from triggers.pipeline.facts import SubjectFacts
from triggers.spec.triggers import Policy

# An event is timed before it gets its subject's lock, so it may be decided after events that are this much newer.
_LATEST_ARRIVAL = timedelta(minutes=2)


def throttled_until(policy: Policy, subject: SubjectFacts, now: datetime) -> datetime | None:
    """Return when the throttle next lets a run start, or None if it does now."""
    rate = policy.throttle
    if rate is None or len(subject.starts) < rate.times:
        return None
    free_at = subject.starts[-rate.times] + rate.per
    return free_at if free_at > now else None


def room(policy: Policy, subject: SubjectFacts, now: datetime) -> int:
    """Count how many from the front of the queue could start at `now`."""
    limits = [subject.queued]
    if policy.concurrency:
        limits.append(policy.concurrency - subject.running)
    if rate := policy.throttle:
        limits.append(rate.times - len(subject.starts) + bisect_right(subject.starts, now - rate.per))
    return max(0, min(limits))


def _turn_behind(rate: Rate, subject: SubjectFacts, now: datetime) -> datetime:
    """Return when the throttle lets a run start that joins the queue, if all before it start as soon as they may."""
    periods, place = divmod(subject.queued, rate.times)
    earlier = len(subject.starts) - rate.times + place
    return (max(now, subject.starts[earlier] + rate.per) if earlier >= 0 else now) + periods * rate.per


def _how_long(case: Case, subject: SubjectFacts, *, is_behind: bool, is_queued: bool) -> str:
    policy = case.plan.spec
    if not is_behind:
        until = throttled_until(policy, subject, case.now)
        return f", until {case.plan.clock(until)} or later" if until else ""
    # Its place is not known: the count has those behind it too, or the single events of batches.
    if is_queued or policy.batch or not policy.throttle:
        return ""
    until = _turn_behind(policy.throttle, subject, case.now)
    when = f", until about {case.plan.clock(until)}{' or later' * bool(policy.concurrency)}"
    return f" behind {subject.queued:,}{when * (until > case.now)}"


def why_waiting(
    case: Case, subject: SubjectFacts, *, has_turn: bool = False, is_queued: bool = False
) -> str | None:
    """Return the reason why a run may not start now, if there is one. Nothing overtakes the queue."""
    policy, causes = case.plan.spec, []
    is_behind = subject.queued > 0 and not has_turn
    until = throttled_until(policy, subject, case.now)
    if policy.concurrency and (is_behind or subject.running >= policy.concurrency):
        causes.append(f"at most {policy.concurrency} unfinished at a time")
    if (rate := policy.throttle) and (is_behind or until):
        runs = "1 run starts" if rate.times == 1 else f"{rate.times} runs start"
        causes.append(f"at most {runs} per {write_duration(rate.per)} (throttle)")
    if not causes:
        return None
    how_long = _how_long(case, subject, is_behind=is_behind, is_queued=is_queued)
    return f"Held: {' and '.join(causes)}{case.whom}, so it waits its turn{how_long}."


def count_start(case: Case, subject: SubjectFacts) -> None:
    subject.running += 1
    if rate := case.plan.spec.throttle:
        insort(subject.starts, case.now)
        forgotten = bisect_right(subject.starts, case.now - rate.per - _LATEST_ARRIVAL)
        del subject.starts[: max(forgotten, len(subject.starts) - rate.times)]
