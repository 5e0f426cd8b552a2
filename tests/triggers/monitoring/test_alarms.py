import pytest
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from fluxo.console.operations import page_of
from fluxo.work import periodic
from tests.support.documents import webhook, workflow
from tests.support.product import Product, at_once
from triggers.models import Trigger
from triggers.monitoring import health

TELL = {"name": "tell", "action": "log", "with": {"message": "{Alarm.kind} {Alarm.state}: {Alarm.trigger}"}}


def watch(fluxo, *steps, tell=TELL, **trigger):
    workflows = {
        "flow": workflow(*steps),
        "alarm": {"parameters": {"Alarm": {"type": "Any"}}, "steps": [tell]},
    }
    fluxo.apply(
        organization={"alarm_workflow": "alarm"},
        workflows=workflows,
        triggers={"hook": trigger.get("whole") or webhook(**trigger)},
    )


def told(fluxo):
    for _ in range(2):
        fluxo.work()
        at_once(2, lambda _: periodic.sweep.run())
    return [run["steps"][0]["output"]["message"] for run in fluxo.runs(workflow="alarm", status="succeeded")]


def test_silence_is_one_alarm_when_it_begins_and_one_when_it_ends(fluxo, clock):
    watch(fluxo, expect_every="2d")
    clock.skip(days=1)
    assert told(fluxo) == []
    clock.skip(days=2)
    assert (told(fluxo), fluxo.get("triggers/hook")["health"]) == (["silent began: hook"], "silent")
    fluxo.call({})
    assert (told(fluxo), fluxo.get("triggers/hook")["health"]) == (
        ["silent began: hook", "silent ended: hook"],
        "ok",
    )


def test_runs_that_keep_failing_raise_one_alarm_and_a_failing_alarm_workflow_none(fluxo, receiver):
    call = {"name": "call", "action": "http", "with": {"url": receiver.url}}
    receiver.default = (400, b"")
    watch(fluxo, call, tell=call)
    for _ in range(5):
        fluxo.call({})
        told(fluxo)
    [alarm] = fluxo.get("alarms")["results"]
    assert (alarm["kind"], fluxo.get("triggers/hook")["health"]) == ("runs_failing", "failing")
    assert [run["status"] for run in fluxo.runs(workflow="alarm")] == ["failed"]


def test_events_that_keep_failing(fluxo):
    watch(fluxo, condition="{Item}")
    for item in (1, 2, 3):
        fluxo.call(item)
    assert told(fluxo) == ["failing began: hook"]
    fluxo.call(True)
    assert told(fluxo)[1:] == ["failing ended: hook"]


def test_a_timer_is_overdue_while_beat_is_down_and_the_health_route_says_so(fluxo, clock):
    watch(
        fluxo, whole={"kind": "timer", "environment": "Production", "schedule": {"every": "1h"}, "routes": []}
    )
    fluxo.tick()
    clock.skip(minutes=62)
    assert told(fluxo) == ["overdue began: hook"]
    response = Client().get("/healthz/workers")
    assert response.status_code == 503 and "Beat is not running" in response.json()["problems"][0]
    fluxo.tick()
    assert told(fluxo)[1:] == ["overdue ended: hook"]


def test_metrics_need_a_token_and_totals_outlive_pruning(fluxo, clock, settings):
    def samples(token):
        text = Client().get("/metrics", headers={"Authorization": f"Bearer {token}"}).content.decode()
        families = text_string_to_metric_families(text)
        return {
            (each.name, *each.labels.values()): each.value for family in families for each in family.samples
        }

    settings.FLUXO_METRICS_TOKEN = "operator"
    for product in (fluxo, Product(fluxo.folder, "other")):
        product.simple()
        product.call({})
    clock.skip(days=31)
    periodic.prune.run()
    fluxo.call({})

    assert Client().get("/metrics").status_code == 401
    own = samples(fluxo.token)
    assert (
        own["fluxo_verdicts_total", "acme", "hook", "started"] == own["fluxo_backlog", "action_execute"] == 2
    )
    assert own["fluxo_lag_seconds", "action_execute"] == 31 * 86400 and "other" not in str(own)
    assert samples("operator")["fluxo_backlog", "action_execute"] == 3


def test_runs_that_back_off_are_shown_and_many_of_them_are_an_alarm(fluxo, receiver, clock, monkeypatch):
    monkeypatch.setattr(health, "MANY_RETRYING", 3)

    def shown():
        fluxo.work()
        return [fluxo.get("triggers/hook")[name] for name in ("health", "retrying_runs")]

    receiver.default = (429, b"")
    watch(fluxo, {"name": "call", "action": "http", "with": {"url": receiver.url}})
    for _ in range(2):
        fluxo.call({})
    assert (shown(), told(fluxo)) == (["ok", 2], [])
    fluxo.call({})
    assert (shown(), told(fluxo)) == (["failing", 3], ["runs_retrying began: hook"])
    page = fluxo.member("vic", "view").get(page_of(Trigger.objects.get(slug="hook"))).text
    assert "backing off after a failure: 3." in page
    metrics = Client().get("/metrics", headers={"Authorization": f"Bearer {fluxo.token}"}).text
    assert 'fluxo_retrying_runs{organization="acme",trigger="hook"} 3.0' in metrics

    receiver.default = (200, b"")
    clock.skip(minutes=1)
    assert (shown(), told(fluxo)[-1]) == (["ok", 0], "runs_retrying ended: hook")


@pytest.mark.once
def test_a_webhook_whose_workflow_is_inactive_needs_attention(fluxo):
    fluxo.apply(workflows={"flow": workflow(active=False)}, triggers={"hook": webhook()})
    assert (fluxo.call({}).status_code, fluxo.get("triggers/hook")["health"]) == (500, "failing")
    reason = "Its calls fail, since the workflow flow is not active."
    assert reason in fluxo.member("vic", "view").get("/admin/").text
    periodic.sweep.run()
    assert [alarm["message"] for alarm in fluxo.get("alarms")["results"]] == [f"hook is failing: {reason}"]
    fluxo.simple()
    periodic.sweep.run()
    assert fluxo.get("triggers/hook")["health"] == "ok"
