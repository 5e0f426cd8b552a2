import pytest
from django.core.management import CommandError

from fluxo.core.models import Job
from tests.support.documents import webhook, workflow
from tests.support.polled_api import PolledApi
from tests.support.steps import act


def rated(times, per="1m"):
    return {"erp": {"type": "secret", "value": "the-token", "rate": {"times": times, "per": per}}}


def arrived_by(fluxo, clock, receiver, *seconds):
    """Let each of these times pass, and count the requests so far after each."""
    counts = []
    for each in seconds:
        clock.skip(seconds=each)
        fluxo.work()
        counts.append(len(receiver.requests))
    return counts


def test_steps_keep_to_the_rate_and_waiting_costs_no_attempt_and_holds_up_no_other(fluxo, receiver, clock):
    by_name = act("http", "call", {"url": receiver.url, "credential": "erp"}, retries=0)
    by_variable = act("http", "call", {"url": receiver.url, "query": {"key": "{Env.key}"}}, retries=0)
    fluxo.apply(
        credentials=rated(3),
        environments={"Production": {"variables": {"key": {"credential": "erp"}}}},
        workflows={"flow": workflow(by_name), "second": workflow(by_variable), "free": workflow()},
        triggers={"hook": webhook(), "second": webhook("second"), "free": webhook("free")},
    )
    for slug in ("hook", "second") * 4 + ("free",):
        fluxo.call({}, slug)
    assert arrived_by(fluxo, clock, receiver, 0) == [3]
    assert sorted(run["status"] for run in fluxo.runs()) == ["succeeded"] * 4 + ["waiting"] * 5
    assert arrived_by(fluxo, clock, receiver, 59, 2, 59, 2) == [3, 6, 6, 8]
    assert {(run["status"], run["steps"][0]["attempts"]) for run in fluxo.runs()} == {("succeeded", 1)}


@pytest.mark.once
def test_no_period_holds_more_wherever_it_starts_and_retries_count(fluxo, receiver, clock):
    step = act("http", "call", {"url": receiver.url, "credential": "erp"}, retries=1)
    fluxo.apply(credentials=rated(2, "1h"), workflows={"flow": workflow(step)}, triggers={"hook": webhook()})
    fluxo.call({})
    assert arrived_by(fluxo, clock, receiver, 0, 3000) == [1, 1]
    receiver.replies = [(503, {})]
    fluxo.call({})
    assert arrived_by(fluxo, clock, receiver, 0, 590, 20) == [2, 2, 3]
    fluxo.call({})
    assert arrived_by(fluxo, clock, receiver, 0, 2980, 20) == [3, 3, 4]
    clock.skip(days=-1)  # a clock that was set back costs one period, not a day
    fluxo.call({})
    assert arrived_by(fluxo, clock, receiver, 0, 3601) == [4, 5]


def test_a_poll_waits_between_pages_without_a_worker_and_goes_on_where_it_was(fluxo, receiver, clock):
    api = PolledApi(fluxo).apply(
        receiver.url,
        start="all",
        cursor="{Item.id}",
        trigger={"credential": "erp"},
        sections={"credentials": rated(2)},
    )
    receiver.replies = [
        (200, [{"id": n}], {"Link": f"<?p={n}>; rel=next"} if n > 1 else {}) for n in (5, 4, 3, 2, 1)
    ]
    poll = api.poll()
    assert poll["status"] == "waiting" and 'the rate of the credential "erp", 2 per 1m' in poll["said"]
    assert api.cursor() is None and Job.objects.get().lease is None
    assert arrived_by(fluxo, clock, receiver, 59, 2, 61) == [2, 4, 5]
    assert [request.path for request in receiver.requests] == ["/", "/?p=5", "/?p=4", "/?p=3", "/?p=2"]
    assert api.started() == ["5", "4", "3", "2", "1"] and api.cursor() == 5
    assert [each["status"] for each in fluxo.trigger_runs()] == ["succeeded"]


@pytest.mark.once
def test_a_feeds_poll_and_a_preview_count_too(fluxo, receiver, clock):
    receiver.default = 200, b'<rss version="2.0"><channel></channel></rss>'
    feed = PolledApi(fluxo).apply(
        receiver.url, trigger={"kind": "feed", "credential": "erp"}, sections={"credentials": rated(1)}
    )
    fluxo.post("triggers/api/test", {})
    assert "the rate of the credential" in fluxo.api("POST", "triggers/api/test", {}).content.decode()
    assert feed.poll()["status"] == "waiting"
    assert arrived_by(fluxo, clock, receiver, 0, 61) == [1, 2]


@pytest.mark.once
def test_a_rate_is_checked_and_exported(fluxo):
    with pytest.raises(CommandError, match=r"erp\.rate\.times"):
        fluxo.apply(credentials=rated(0))
    fluxo.apply(credentials=rated(5, "60s"))
    exported = fluxo.command("export", "acme")
    assert "per: 1m" in exported and fluxo.apply_text(exported) == "No changes.\n"
