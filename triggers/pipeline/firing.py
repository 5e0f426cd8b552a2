"""Decides about the events of any number of firings, and writes it all in one transaction."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.db import IntegrityError, OperationalError, transaction
from django.utils import timezone
from psycopg.errors import DeadlockDetected

from fluxo.db import bulk
from runs import control
from triggers.models import Cause, Seen, TriggerRun, Verdict, Whole
from triggers.pipeline import loading, records, tallies
from triggers.pipeline.cases import Case
from triggers.pipeline.decide import decide, remember
from triggers.pipeline.decisions import FAILURES, Decision
from triggers.pipeline.facts import Facts
from triggers.pipeline.plans import Plan
from triggers.spec.events import Incoming

logger = logging.getLogger(__name__)

_ATTEMPTS = 10
_NON_MATCHES = (Verdict.FILTERED, Verdict.NO_ROUTE)


@dataclass
class Firing:
    plan: Plan
    # One that is not saved yet is stored with its events, and fails if one of them does.
    # One that is saved already, such as a poll's, stays its owner's to update.
    trigger_run: TriggerRun
    events: Sequence[Incoming]
    all_or_nothing: bool = False  # one event that does not fit keeps all from starting
    keeps_non_matches: bool = True  # False: they are only counted, and cost no row
    decisions: list[Decision] = field(default_factory=list)  # set by `fire`
    non_matches: list[Decision] = field(default_factory=list)


def fire(firings: Sequence[Firing]) -> None:
    """Decide and store the events. They are durable on return, or with the caller's transaction if there is one."""
    if not firings:
        return
    now = timezone.now()
    cases = [_cases(firing, now) for firing in firings]
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            with transaction.atomic():
                _decide_and_write(firings, cases)
            break
        except (IntegrityError, OperationalError) as error:
            # Another transaction stored one of these ids first; the next attempt sees it as a duplicate.
            raced = isinstance(error, IntegrityError) or isinstance(error.__cause__, DeadlockDetected)
            if not raced or attempt == _ATTEMPTS:
                raise
    for firing in firings:
        firing.trigger_run._state.adding = False
        _log(firing)


def _log(firing: Firing) -> None:
    failures = [decision for decision in firing.decisions if decision.verdict == Verdict.ERROR]
    if failures or logger.isEnabledFor(logging.DEBUG):
        about = {"trigger": firing.plan.trigger.slug, "trigger_run": firing.trigger_run.key}
        level = logging.WARNING if failures else logging.DEBUG
        logger.log(
            level, "Events decided: %s; with an error: %s.", len(firing.decisions), len(failures), extra=about
        )


def _cases(firing: Firing, now: datetime) -> list[Case]:
    by_hand = firing.trigger_run.cause in (Cause.BY_HAND, Cause.REPLAY)
    cases = [Case(firing.plan, event, now, by_hand=by_hand) for event in firing.events]
    if firing.keeps_non_matches or firing.plan.cancels:
        return cases
    # What fails without any facts fails with them too, so it needs neither a lookup nor a lock.
    trials = [decide(case, Facts()) for case in cases]
    firing.non_matches = [trial for trial in trials if trial.verdict in _NON_MATCHES]
    return [trial.case for trial in trials if trial.verdict not in _NON_MATCHES]


def _refusals(cases: list[Case], facts: Facts) -> list[Decision] | None:
    """Return a refusal for each event of a batch if one of its items does not fit, and otherwise None."""
    known = Facts(seen=facts.seen)
    trials = [decide(case, known) for case in cases]
    bad = next((index for index, trial in enumerate(trials) if trial.verdict == Verdict.REJECTED), None)
    if bad is None:
        return None
    reason = f"Not started: item {bad + 1} of the same batch does not fit, so nothing of it starts."
    return [
        trial
        if trial.verdict in (Verdict.REJECTED, Verdict.DUPLICATE)
        else Decision(trial.case).stop("batch", Verdict.REJECTED, reason)
        for trial in trials
    ]


def _decide_and_write(firings: Sequence[Firing], cases: list[list[Case]]) -> None:
    facts = loading.load_facts([case for own in cases for case in own], lock=True)
    locked, ledger = list(facts.subjects), []
    for firing, own in zip(firings, cases, strict=True):
        refusals = _refusals(own, facts) if firing.all_or_nothing and len(own) > 1 else None
        firing.decisions = refusals or []
        for case in () if refusals else own:
            firing.decisions.append(decision := decide(case, facts))
            if entry := remember(decision, facts, firing.trigger_run.key):
                ledger.append(entry)
    _write(firings, ledger)
    loading.save_subjects(facts, locked)


def _write(firings: Sequence[Firing], ledger: list[Seen]) -> None:
    # The ledger goes first, and in order: a transaction that races this one waits here, then fails.
    bulk.insert(sorted(ledger, key=lambda entry: entry.identity))
    pairs = [(decision, firing.trigger_run) for firing in firings for decision in firing.decisions]
    parents = {
        id(parent): parent for decision, _ in pairs if (parent := decision.case.event.parent) is not None
    }
    wholes = {marker: Whole(data=parent) for marker, parent in parents.items()}
    bulk.insert([_finished(firing) for firing in firings if firing.trigger_run._state.adding])
    bulk.insert(list(wholes.values()))
    bulk.insert(
        [
            records.event_row(
                decision, trigger_run, getattr(wholes.get(id(decision.case.event.parent)), "key", None)
            )
            for decision, trigger_run in pairs
        ]
    )
    bulk.insert([decision.hold for decision, _ in pairs if decision.hold])
    control.start([records.run_row(decision, trigger_run) for decision, trigger_run in pairs if decision.run])
    counts = records.end_holds([ending for decision, _ in pairs for ending in decision.endings])
    for firing in firings:
        counts.update(
            (firing.plan.trigger.pk, each.verdict, each.route)
            for each in (*firing.decisions, *firing.non_matches)
        )
    tallies.add(counts)


def _finished(firing: Firing) -> TriggerRun:
    trigger_run, retried = firing.trigger_run, firing.plan.kind.sender_retries
    failures = [each for each in firing.decisions if (each.failed if retried else each.verdict in FAILURES)]
    if failures and not any(line["message"] == failures[0].reason for line in trigger_run.log):
        trigger_run.fail(failures[0].reason)
    return trigger_run
