from django.db import OperationalError

from tests.support.documents import workflow
from tests.support.servers import wait_until
from triggers.polling import backlog

COUNT = 1500


def test_a_poll_that_loses_the_database_between_two_pages_fetches_the_feed_in_full_again(
    site, clock, monkeypatch
):
    def join(rows, real=backlog.join):
        real(rows)
        if faults and faults.pop():
            raise OperationalError

    faults = [True, False]
    monkeypatch.setattr("triggers.kinds.feed.source._PAGE", 2)
    monkeypatch.setattr(backlog, "join", join)
    site.apply(start="all")
    assert site.publish(*"edcba", ETag="1")["status"] == "running" and site.state()["waiting"] == 2
    clock.skip(seconds=2)
    site.fluxo.work("looks")
    assert "If-None-Match" not in site.server.requests[1].headers
    assert site.titles() == [*"abcde"] and len(site.fluxo.events()) == 5


def test_a_poll_that_is_killed_halfway_loses_and_repeats_nothing(stack, receiver):
    """Once as soon as it has listed something, and once as soon as it has fired something."""
    items = [{"id": str(number)} for number in reversed(range(COUNT))]
    receiver.default = lambda request, _: (
        (304, b"")
        if "If-None-Match" in request.headers
        else (200, {"version": "1", "items": items}, {"ETag": "1"})
    )
    news = {
        "kind": "feed",
        "environment": "Production",
        "with": {"url": receiver.url, "start": "all"},
        "routes": [{"workflow": "flow"}],
    }
    stack.apply(workflows={"flow": workflow()}, triggers={"news": news})
    stack.web()
    key = stack.api("POST", "triggers/news/fire")["key"]

    def state():
        return stack.api("GET", "triggers/news/state")

    def status():
        return stack.api("GET", f"trigger-runs/{key}")["status"]

    for mark in ("waiting", "last_item"):
        worker = stack.start("worker", "--queues", "looks")
        wait_until(lambda mark=mark: state()[mark])
        stack.kill(worker)
        assert status() == "running" and state()["waiting"]
    stack.start("worker", "--queues", "looks")
    wait_until(lambda: status() == "succeeded")
    events = stack.all("events")
    assert [event["id"] for event in events] == [str(number) for number in range(COUNT)]
    assert len({event["run"] for event in events} - {None}) == COUNT
