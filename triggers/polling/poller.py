"""Runs one poll: it lists the source, then fires the backlog. `source` describes both halves."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from typing import cast
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from fluxo import db, jsontext
from fluxo.core.definitions import cache
from fluxo.core.models import Job
from fluxo.db.keys import new_key
from fluxo.failures import Postponed
from fluxo.outbound import Deadline
from fluxo.work import jobs
from triggers.models import TriggerRun, TriggerRunStatus, TriggerState, Verdict
from triggers.pipeline import Firing, Incoming, Plan, fire, plan_of, split
from triggers.polling import backlog, failures, requests
from triggers.polling.kind import PollingKind, is_primed, paced_pages
from triggers.polling.memory import Memory, changing
from triggers.polling.models import Stored, Waiting
from triggers.polling.source import Page, PartlyFailed, Poll, PollFailed, Source

MAX_PRIMED_EVENTS = 100
_MAX_LOG_LINES = 200
_ITEMS_AT_ONCE = 100
_BYTES_AT_ONCE = 4 * 1024**2
_FORGOTTEN_AT_ONCE = 900
_FAILURES_IN_FRONT = 2  # then an item that does not load goes to the back of the backlog
_MAX_FAILURES = 8


class _Stop(Exception):
    """The trigger was edited, so that this poll should not go on."""


class Poller:
    def __init__(self, job: Job) -> None:
        self.job, self.trigger_id = job, job.group
        cache.refresh()
        self.plan = plan_of(self.trigger_id)
        self.kind = cast(PollingKind, self.plan.kind)
        self.trigger_run = TriggerRun.objects.get(key=job.payload["trigger_run"])
        # In the payload, so that a poll that another worker takes over keeps to its limits.
        self.counts = Counter[str](job.payload.get("counts", {}))
        self.deadline = Deadline(settings.FLUXO_POLL_SECONDS)
        self.began = time.monotonic()
        self.source_key: UUID | None = None
        self.lines: list[str] = []
        self.put_off: dict[
            UUID, Exception
        ] = {}  # items that did not load, and went to the back of the backlog

    def run(self) -> None:
        try:
            with self.deadline, failures.worded(self.deadline):
                self._poll()
        except _Stop as stop:
            self._stopped(str(stop))
        except Postponed as postponed:
            self._postpone(postponed)
        except PollFailed as failure:
            self.give_up(failure)
        else:
            with self._ending() as (memory, state):
                memory.failures, memory.not_before, memory.succeeded_at = 0, None, timezone.now()
                self.trigger_run.status, state.error = TriggerRunStatus.SUCCEEDED, ""
                self.trigger_run.quiet = not any(self.counts.values())

    def _poll(self) -> None:
        self.poll = self._begin()
        with closing(self.kind.Source(self.poll)) as source:
            try:
                self._list(source)
            except (jobs.LeaseLost, _Stop, *db.UNAVAILABLE):
                raise
            except Exception as error:
                self.poll.store.discard()
                # What is at hand need not wait for the source.
                self._fire_backlog(source, may_load=isinstance(error, PartlyFailed))
                raise
            self._fire_backlog(source, may_load=True)
        if self.put_off:
            raise next(iter(self.put_off.values()))

    def _begin(self) -> Poll:
        self._current_plan()
        self.source_key = self.kind.source_key(self.plan)
        with self._step() as (memory, state):
            self.trigger_run.status, state.waiting_for = TriggerRunStatus.RUNNING, ""
        if memory.source != self.source_key:
            memory = self._start_afresh()
        return self.kind.new_poll(self.plan, memory, lines=self.lines)

    def _start_afresh(self) -> Memory:
        with self._step() as (memory, _):
            if memory.source:
                self.lines.append("The source has changed, so what was known of the old one is forgotten.")
            memory.forget_source()  # or going back to the old source would find half of its store
        stored = Stored.objects.filter(trigger=self.trigger_id)
        while keys := list(stored.values_list("pk", flat=True)[:_FORGOTTEN_AT_ONCE]):
            with jobs.holding(self.job):
                Stored.objects.filter(pk__in=keys).delete()
        with self._step() as (memory, _):
            memory.source, memory.epoch = self.source_key, new_key().hex
        return memory

    # Listing

    def _list(self, source: Source) -> None:
        self._last_date = backlog.UNDATED
        for page in paced_pages(source, self.poll):
            self._commit_page(self.poll, page)
            if self.deadline.passed:
                raise failures.out_of_time(self.deadline)
        self.poll.store.discard()
        if Memory.read(self.trigger_id).first_listed_at is None:
            with self._step() as (memory, _):
                memory.first_listed_at, memory.primed = timezone.now(), self.poll.priming
                self.counts["first"] = 1
                if memory.primed:
                    self.lines.append("This first poll only primes: what comes from now on will fire.")

    def _commit_page(self, poll: Poll, page: Page) -> None:
        assert self.source_key
        plan = self._current_plan()
        old = [found for found in page.items if is_primed(found, poll)]
        new = [found for found in page.items if not is_primed(found, poll)]
        room = max(0, MAX_PRIMED_EVENTS - self.counts["primed"])
        # The verdict would use up the id of an item that still waits from an earlier time at this source.
        recorded = backlog.not_waiting(self.trigger_id, self.source_key, old[max(0, len(old) - room) :])
        shown = [backlog.primed(found, self.source_key) for found in recorded]
        rows = backlog.rows_for(self.trigger_id, self.trigger_run.key, self.source_key, new, self._last_date)
        self._last_date = rows[-1].date if rows else self._last_date
        firings = [Firing(plan, self.trigger_run, shown).prepare()] if shown else []
        with self._step() as (memory, _):
            poll.store.write()
            backlog.join(rows)
            fire(firings)
            if old:
                memory.last_item = old[-1].id
            if page.cursor is not None:
                memory.cursor = poll.cursor = jsontext.normalise(page.cursor)
            self.counts.update(found=len(new), primed=len(old) + page.unlisted)

    # Firing

    def _fire_backlog(self, source: Source, *, may_load: bool) -> None:
        while self._fire_some(source, may_load):
            pass

    def _fire_some(self, source: Source, may_load: bool) -> bool:
        plan = self._current_plan()
        rows = list(backlog.of(self.trigger_id).exclude(key__in=self.put_off)[:_ITEMS_AT_ONCE])
        db.release()
        ready: list[tuple[Waiting, Incoming]] = []
        room = plan.settings.max_items - self.counts["fired"] if plan.settings.max_items else len(rows)
        size = wanted = 0
        for row in rows:
            if wanted >= room or size > _BYTES_AT_ONCE or self._is_late():
                break
            if not may_load and backlog.needs_loading(plan, row):
                break
            try:
                event = backlog.event_of(plan, row, source if row.source == self.source_key else None)
            except Exception as error:
                self._commit_events(self.poll, ready)
                if self._put_off(row, error) and not self.deadline.passed:
                    return True
                raise
            ready.append((row, event))
            size, wanted = size + len(jsontext.encode(event.item)), wanted + _is_wanted(plan, event)
        self._commit_events(self.poll, ready)
        return bool(ready)

    def _is_late(self) -> bool:
        """Say whether the poll should end now. A long backlog is no failure: the next poll goes on with it."""
        return self.counts["decided"] > 0 and self.deadline.remaining < self.deadline.seconds / 10

    def _commit_events(self, poll: Poll, ready: list[tuple[Waiting, Incoming]]) -> None:
        if not ready:
            return
        plan = self._current_plan()
        wanted = [_is_wanted(plan, event) for _, event in ready]
        events = [
            part
            for (_, event), is_wanted in zip(ready, wanted, strict=True)
            for part in (split(plan, event) if is_wanted else [event])
        ]
        for event in events:
            event.reason = event.reason and failures.masked(plan, event.reason)
        firing = Firing(plan, self.trigger_run, events).prepare()
        with self._step() as (memory, _):
            poll.store.write()
            Waiting.objects.filter(key__in=[row.key for row, _ in ready]).delete()
            fire([firing])
            memory.last_item = ready[-1][1].id
            unreadable = sum(event.verdict == Verdict.ERROR for _, event in ready)
            self.counts.update(decided=len(ready), fired=sum(wanted), unreadable=unreadable)

    def _put_off(self, row: Waiting, error: Exception) -> bool:
        """Move an item that keeps failing to the end of the backlog, so that it does not hold up the others."""
        if isinstance(error, db.UNAVAILABLE) or failures.is_about_all_items(error):
            return False
        row.failures += 1
        if row.failures >= _FAILURES_IN_FRONT:
            row.poll, self.put_off[row.key] = new_key(), error
        if row.failures >= _MAX_FAILURES:
            row.found["unreadable"] = f"Fetching it failed in {row.failures} polls; their logs say why."
        with jobs.holding(self.job):
            row.save(update_fields=["failures", "poll", "found"])
        return row.key in self.put_off

    # Writing

    def _current_plan(self) -> Plan:
        """Read the plan again, since edits also apply to a poll that is running."""
        cache.refresh()
        plan = plan_of(self.trigger_id)
        if idle := requests.why_idle(plan, by_hand=self.job.payload["by_hand"]):
            raise _Stop(idle)
        if self.source_key and plan is not self.plan and self.kind.source_key(plan) != self.source_key:
            raise _Stop("the trigger's source was changed")
        self.plan = plan
        return plan

    @contextmanager
    def _step(self) -> Iterator[tuple[Memory, TriggerState]]:
        """Open a transaction under the lease, which also stores the log and the counts so far."""
        with jobs.holding(self.job), changing(self.trigger_id) as both:
            yield both
            for message in self.lines[: max(0, _MAX_LOG_LINES - len(self.trigger_run.log))]:
                self.trigger_run.note(failures.masked(self.plan, message))
            self.lines.clear()
            self.job.payload["counts"] = dict(self.counts)
            self.trigger_run.save(update_fields=["status", "log", "quiet", "received"])
        db.release()

    @contextmanager
    def _ending(self) -> Iterator[tuple[Memory, TriggerState]]:
        with self._step() as (memory, state):
            for message in self.lines[:_MAX_LOG_LINES]:
                self.trigger_run.note(failures.masked(self.plan, message))
            self.lines.clear()
            state.waiting_for = ""
            yield memory, state
            self._sum_up()
            memory.looks += 1
            memory.milliseconds += round(1000 * (time.monotonic() - self.began))
            jobs.finish(self.job)
        self._prime_new_source()

    def _prime_new_source(self) -> None:
        """Ask for the poll that an edit of the source could not get while this one had the job."""
        cache.refresh()
        plan = plan_of(self.trigger_id)
        if self.source_key and self.kind.is_other_source(plan, self.source_key):
            with transaction.atomic():
                requests.ask_if_scheduled(plan)

    def _sum_up(self) -> None:
        counts = {name: self.counts[name] for name in ("found", "primed", "decided", "unreadable")}
        counts["waiting"] = backlog.of(self.trigger_id).count()
        self.trigger_run.received = counts
        words = {
            "found": "New items: {:,}.",
            "primed": "Already there: {:,}.",
            "decided": "Decided: {:,}.",
            "unreadable": "Unreadable: {:,}.",
            "waiting": "Waiting for the next poll: {:,}.",
        }
        if summary := " ".join(words[name].format(count) for name, count in counts.items() if count):
            self.trigger_run.note(summary)
        elif self.trigger_run.status == TriggerRunStatus.SUCCEEDED:
            self.trigger_run.note("Nothing new.")

    def _postpone(self, postponed: Postponed) -> None:
        with self._step():
            if all(line["message"] != str(postponed) for line in self.trigger_run.log):
                self.lines.append(str(postponed))
            self.trigger_run.status = TriggerRunStatus.WAITING
            jobs.postpone(self.job, postponed.until)

    def _stopped(self, why: str) -> None:
        with self._ending():
            self.trigger_run.status = TriggerRunStatus.ABORTED
            self.trigger_run.note(f"The poll was given up: {why}.")

    def _fail(self, failure: PollFailed, memory: Memory, state: TriggerState) -> None:
        now, began = timezone.now(), self.trigger_run.created_at
        state.error = failures.sentence(self.plan, failure)
        self.trigger_run.fail(state.error)
        memory.failures, memory.needs_someone = memory.failures + 1, not failure.transient
        interval = failures.interval(self.plan, state, began)
        pause = failures.pause_after(failure, memory.failures, interval)
        memory.not_before = now + pause if pause > timedelta() else None
        if memory.not_before and self.plan.spec.schedule:
            self.trigger_run.note(f"No scheduled poll comes before {self.plan.clock(memory.not_before)}.")

    def give_up(self, failure: PollFailed) -> None:
        with self._ending() as (memory, state):
            self._fail(failure, memory, state)


def _is_wanted(plan: Plan, event: Incoming) -> bool:
    """Say whether an item counts towards `max_items`. Unwanted ones do not, or they would hold up the rest."""
    return not event.verdict and not plan.kind.mismatch(plan, event)
