"""Limits, holds and cancellations: the pure part, for a new event and for a held run that is due."""

from datetime import datetime, timedelta

from fluxo import expressions
from fluxo.db.keys import new_key, short
from fluxo.schema.specs import write_duration
from runs.models import Workflow
from runs.workflows.program import Program
from triggers.models import Hold, Verdict
from triggers.pipeline.cases import Case
from triggers.pipeline.decisions import Decision, Ending
from triggers.pipeline.facts import Facts, SubjectFacts

_NO_TIME = timedelta()


def _planned_start(case: Case) -> datetime:
    return case.now + (case.plan.spec.debounce or _NO_TIME) + (case.plan.spec.delay or _NO_TIME)


def _replaceable(case: Case, subject: SubjectFacts) -> list[Hold]:
    holds = subject.holds.values() if case.plan.spec.debounce else ()
    return [hold for hold in holds if hold.quiet_at and hold.quiet_at > case.now]


def _whom(case: Case) -> str:
    return f" for {expressions.show(case.subject)}" if case.subject else ""


def limit_reached(case: Case, facts: Facts) -> str | None:
    spec, subject, start = case.plan.spec, facts.subjects[case.subject_key], _planned_start(case)
    replaced = {hold.pk for hold in _replaceable(case, subject)}
    uses = sorted((use for key, use in subject.uses.items() if key not in replaced), key=lambda use: use.at)
    if frequency := spec.frequency:
        counted = [use for use in uses if not frequency.per or start - use.at < frequency.per]
        if len(counted) >= frequency.times:
            last = "a run is held until" if counted[-1].reserved else "it last ran at"
            return f"it runs at most {frequency.words}{_whom(case)}, and {last} {case.plan.clock(counted[-1].at)}"
    if spec.cooldown and (near := [use for use in uses if abs(start - use.at) < spec.cooldown]):
        until = case.plan.clock(near[-1].at + spec.cooldown)
        return f"the cooldown of {write_duration(spec.cooldown)}{_whom(case)} lasts until {until}"
    return None


def test_condition(decision: Decision, stage: str, lead: str) -> Decision | None:
    if not (source := decision.case.plan.spec.condition):
        return None
    outcome = expressions.parse(source).test(decision.case.scope)
    if outcome.error:
        return decision.stop(stage, Verdict.ERROR, f"{lead}: the condition failed: {outcome.error}.", outcome)
    if not outcome.holds:
        return decision.stop(stage, Verdict.FILTERED, f"{lead}: {outcome.why_not()}.", outcome)
    decision.passed(stage, "The condition holds.", outcome)
    return None


def bind(decision: Decision, workflow: Workflow, program: Program | None) -> Decision | None:
    if not workflow.active:
        return decision.stop(
            "workflow", Verdict.INACTIVE, f"Not started: the workflow {workflow.slug} is not active."
        )
    if program is None:
        return decision.stop(
            "workflow", Verdict.ERROR, f"Not started: {workflow.slug} has no published version."
        )
    decision.program = program
    decision.parameters, decision.problems = program.bind(decision.given)
    if decision.problems:
        more = f" ({len(decision.problems) - 1} more)" if len(decision.problems) > 1 else ""
        reason = f"Not started: the data does not fit {workflow.slug}. {decision.problems[0]}{more}"
        return decision.stop("parameters", Verdict.REJECTED, reason)
    return None


def _start(decision: Decision) -> Decision:
    assert decision.program
    decision.run, program = new_key(), decision.program
    return decision.stop(
        "start",
        Verdict.STARTED,
        f"Started run {short(decision.run)} of {program.workflow.slug}, {program.version}.",
    )


def _must_wait(case: Case, subject: SubjectFacts, *, has_turn: bool = False) -> bool:
    limit = case.plan.spec.concurrency
    return limit is not None and (subject.running >= limit or (subject.queued > 0 and not has_turn))


def _why_queued(case: Case) -> str:
    return (
        f"Held: at most {case.plan.spec.concurrency} unfinished at a time{_whom(case)}, so it waits its turn."
    )


def start_or_hold(decision: Decision, facts: Facts) -> Decision:
    case, spec = decision.case, decision.case.plan.spec
    if not spec.holds:
        return _start(decision)
    subject, planned = facts.subjects[case.subject_key], _planned_start(case)
    if planned == case.now and not _must_wait(case, subject):
        return _start(decision)
    assert decision.program
    expires_at, queued = planned + spec.expires_after if spec.expires_after else None, planned == case.now
    decision.hold = Hold(
        event_id=case.key,
        organization_id=case.plan.trigger.organization_id,
        trigger_id=case.plan.trigger.pk,
        subject_key=case.subject_key,
        workflow=decision.program.workflow,
        given=decision.given,
        planned_at=planned,
        quiet_at=case.now + spec.debounce if spec.debounce else None,
        expires_at=expires_at,
        in_line=queued,
        due_at=expires_at if queued else planned,
    )
    replaced = (
        f"Not started: a newer event{_whom(case)} replaced it at {case.plan.clock(case.now)} (debounce)."
    )
    decision.endings += [Ending(hold, Verdict.DEBOUNCED, replaced) for hold in _replaceable(case, subject)]
    unless = ", unless a newer event replaces it" if spec.debounce else ""
    return decision.stop(
        "hold",
        Verdict.HELD,
        _why_queued(case) if queued else f"Held until {case.plan.clock(planned)}{unless}.",
    )


def cancel_others(decision: Decision, facts: Facts) -> None:
    case = decision.case
    cause = f"the event {case.context['Event']['id'][:80]} of {case.plan.trigger.slug}"
    reason = f"Cancelled by {cause} at {case.plan.clock(case.now)}."
    for key, slug in case.cancel_keys.items():
        if holds := list(facts.subjects[key].holds.values()):
            decision.endings += [Ending(hold, Verdict.CANCELLED, reason) for hold in holds]
            said = f"It cancelled {len(holds)} held run{'s' * (len(holds) > 1)} of {slug}."
            decision.passed("cancel", said)
            decision.reason += f" {said}"


def decide_due(case: Case, hold: Hold, workflow: Workflow, facts: Facts) -> Decision:
    """Decide a held run that is due. With `recheck`, the case has today's contact. `by_hand` skips the queue."""
    decision, plan = Decision(case, given=hold.given), case.plan
    if not plan.trigger.enabled and not case.by_hand:
        gone = "removed" if plan.trigger.removed_at else "disabled"
        return decision.stop(
            "due", Verdict.CANCELLED, f"Cancelled: the trigger was {gone} when the run came due."
        )
    if hold.expires_at and case.now >= hold.expires_at and not case.by_hand:
        due, last = plan.clock(hold.planned_at), plan.clock(hold.expires_at)
        reason = f"Expired: it was due at {due}, and could not start by {last}."
        return decision.stop("due", Verdict.EXPIRED, reason)
    if not case.by_hand and _must_wait(case, facts.subjects[hold.subject_key], has_turn=hold.in_line):
        decision.hold = hold
        return decision.stop("due", Verdict.HELD, _why_queued(case))
    if plan.spec.recheck:
        if case.error:
            return decision.stop("recheck", Verdict.ERROR, f"Not started at its recheck: {case.error}.")
        if test_condition(decision, "recheck", "Not started at its recheck"):
            return decision
    return bind(decision, workflow, plan.program_of(workflow)) or _start(decision)


def _use(decision: Decision, subject: SubjectFacts) -> None:
    spec, hold = decision.case.plan.spec, decision.hold
    if spec.has_limits:
        keep = spec.frequency.times if spec.frequency else 1
        subject.use(
            decision.case.key, hold.planned_at if hold else decision.case.now, reserved=bool(hold), keep=keep
        )
    if hold:
        subject.holds[hold.pk] = hold
        subject.queued += hold.in_line
    else:
        subject.running += 1


def remember(decision: Decision, facts: Facts) -> None:
    for ending in decision.endings:
        facts.subjects[ending.hold.subject_key].end_hold(ending.hold)
    spec = decision.case.plan.spec
    if decision.verdict in (Verdict.STARTED, Verdict.HELD) and (spec.has_limits or spec.holds):
        _use(decision, facts.subjects[decision.case.subject_key])


def remember_due(decision: Decision, hold: Hold, facts: Facts) -> None:
    subject = facts.subjects[hold.subject_key]
    subject.end_hold(hold)
    if decision.verdict == Verdict.HELD:
        hold.in_line, hold.due_at = True, hold.expires_at
    if decision.verdict in (Verdict.STARTED, Verdict.HELD):
        _use(decision, subject)
