import pytest

from fluxo.work import health
from tests.support.servers import wait_until


@pytest.mark.once
def test_beat_ticks_on_after_the_clock_is_set_back(fluxo, clock, monkeypatch):
    from fluxo.celery import app
    from fluxo.processes import beat, startup

    monkeypatch.setattr(startup, "check_or_exit", lambda: None)
    scheduler = beat.Scheduler(app)
    scheduler.tick()
    clock.skip(hours=-1)
    assert health.alive() == []
    wait_until(lambda: scheduler.tick() is None or health.alive(), "a tick")
