from unittest.mock import patch

import pytest
from django.test import Client

from fluxo.work import base, health, jobs, periodic, queues, timer
from runs.executor.task import Execute

pytestmark = pytest.mark.once


def problems():
    return Client().get("/healthz/workers").json()["problems"]


def test_a_backlog_that_does_not_move_is_unhealthy_whatever_heartbeats_say(fluxo, clock):
    def live(seconds):
        clock.live(seconds=seconds)
        with patch.object(base.Work, "start_here"):  # as in a full pool
            timer.start_due(queues.ALL)
        health.report(queues.ALL)

    fluxo.simple()
    live(0)
    fluxo.call({})
    live(59)
    assert not any("action_execute" in problem for problem in problems())
    live(2)
    [stalled] = problems()
    assert stalled.startswith("The work on action_execute") and stalled.endswith("has not moved for 60 s.")

    fluxo.work()
    live(1)
    assert not any("action_execute" in problem for problem in problems())


def test_heartbeats_from_before_the_clock_was_set_back_do_not_count(fluxo, clock):
    fluxo.tick()
    health.report(queues.ALL)
    assert problems() == []
    clock.skip(hours=-1)
    assert [problem.split(",")[0] for problem in problems()] == [
        "Beat is not running",
        "No worker is running",
    ]


def test_a_dead_workers_run_goes_on_after_the_clock_was_set_back(fluxo, clock):
    fluxo.simple()
    fluxo.call({})
    [run] = Execute(queues.ACTIONS).claim(1)
    clock.skip(hours=-1)
    periodic.prune.run()
    clock.skip(seconds=30)
    fluxo.work()
    run.refresh_from_db()
    assert run.status == "succeeded"


@pytest.mark.parametrize("group", [-1, 0, 2**40])
def test_a_job_of_any_group_is_done(fluxo, monkeypatch, group):
    done = []
    handler = jobs.handlers["approval_notice"]
    monkeypatch.setattr(handler, "run", done.append)
    job = jobs.enqueue(handler.name, {}, group=group)
    fluxo.work()
    assert done == [job]
