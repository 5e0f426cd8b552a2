"""Each case is lived through with webhooks, workers and a real server. What happened is then a test's `expect`."""

import pytest
from django.core.management import call_command
from django.utils import timezone

from fluxo import jsontext
from fluxo.schema.specs import read_duration
from tests.support.documents import document, webhook, workflow

pytestmark = pytest.mark.once


def step(name, action, settings, **more):
    return {"name": name, "action": action, "with": settings, **more}


def send(data="{Data}", **more):
    return step("send", "http", {"url": "{Env.erp}/in", "json": {"data": data}}, **more)


def hook(n, who="a", to="hook", **more):
    return {"trigger": to, "item": {"n": n, "who": who, **more}}


def after(*durations):
    return [{"after": each} for each in durations]


def flow(*steps, more_triggers=(), **policy):
    triggers = {"hook": webhook(subject="{Item.who}", **policy), **dict(more_triggers)}
    return {"workflows": {"flow": workflow(*steps or [send()])}, "triggers": triggers}


OTHER = {"other": webhook(subject="{Item.who}", routes=[])}
WAIT_FOR = {"trigger": "other", "subject": "{Data.who}", "timeout": "1h"}
RULE = {"kind": "attribute_change", "environment": "Production", "with": {"channel": "shop"}}
# By name: sections, events, and the statuses with which the first calls are answered.
CASES = {
    "filter, duplicate and limit": (
        flow(condition="{Item.n} > 0", cooldown="1h", **{"with": {"event_id": "{Item.n}"}}),
        [hook(0), hook(1), hook(1), hook(2), *after("2h"), hook(3)],
        [],
    ),
    "debounce and cancel": (
        flow(debounce="10m", cancel_on=["other"], more_triggers=OTHER),
        [hook(1), hook(2), hook(3, "b"), hook(4, "b", "other"), *after("10m"), hook(5)],
        [],
    ),
    "batch and throttle": (
        flow(batch={"size": 2, "within": "5m"}, throttle={"times": 1, "per": "1h"}),
        [*map(hook, range(5)), *after("5m", "55m")],
        [],
    ),
    "concurrency and expiry": (
        flow(step("nap", "wait", {"for": "1h"}), send(), concurrency=1, expires_after="90m"),
        [hook(1), hook(2), hook(3), *after("1h", "30m", "30m")],
        [],
    ),
    "retries and failure": (
        flow(send(retries=1)),
        [hook(1), *after("1m"), hook(2), hook(3)],
        [503, 200, 404, 500],
    ),
    "wait_for": (
        flow(step("paid", "wait_for", WAIT_FOR), send("{Steps.paid.item}"), more_triggers=OTHER),
        [hook(0, to="other"), hook(1), hook(2, "b"), hook(3, to="other"), *after("1h")],
        [],
    ),
    "children and collections": (
        {
            "collections": {"seen": {}},
            "triggers": {"hook": webhook()},
            "workflows": {
                "flow": workflow(
                    step(
                        "each",
                        "workflow",
                        {"workflow": "child", "parameters": {"Data": "{Each}"}},
                        for_each=[1, 1, 2],
                    ),
                    output="{= map({Steps.each.results}, {Each.output})}",
                ),
                "child": workflow(
                    step("put", "put_item", {"collection": "seen", "key": "{Data}", "only_new": True}),
                    send(when="{Steps.put.created}"),
                    output="{Steps.put.created}",
                ),
            },
        },
        [hook(1), hook(2)],
        [200, 404],
    ),
    "a rule with a recheck": (
        {
            "channels": {"shop": {"environment": "Production"}},
            "workflows": {
                "flow": workflow(
                    step(
                        "mark",
                        "set_attributes",
                        {"channel": "shop", "contact": "{Data.who}", "attributes": {"n": "{Data.n}"}},
                    )
                )
            },
            "triggers": {
                "hook": webhook(),
                "rule": RULE
                | {
                    "condition": "{Contact.n} > 1",
                    "delay": "1h",
                    "recheck": True,
                    "routes": [{"steps": [send("{Contact.id}")]}],
                },
            },
        },
        [hook(2), hook(2, "b"), hook(0, "b"), *after("1h")],
        [],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_test_goes_as_live_work_does(fluxo, clock, receiver, name):
    sections, events, statuses = CASES[name]
    sections = sections | {"environments": {"Production": {"variables": {"erp": receiver.url}}}}
    fluxo.apply(**sections)
    start, receiver.replies = timezone.now().isoformat(), [(status, {}) for status in statuses]
    for event in events:
        if "after" in event:
            clock.skip(seconds=read_duration(event["after"]).total_seconds())
        else:
            assert fluxo.call(event["item"], event["trigger"]).status_code == 200
        fluxo.work()
    runs = [fluxo.get(f"runs/{run['key']}") for run in fluxo.runs()]
    expect = {
        "verdicts": fluxo.verdicts(),
        "runs": [{key: run[key] for key in ("workflow", "status", "parameters", "output")} for run in runs],
        "calls": [{"step": "send", "json": request.json} for request in receiver.requests],
    }
    sent = len(receiver.requests)
    assert sent
    results = {"send": [{"status": status, "json": {}} for status in (statuses + [200] * sent)[:sent]]}
    test = {"events": [{"at": start}, *events], "results": results, "expect": expect}
    (file := fluxo.folder / "tests.json").write_text(
        jsontext.dumps(document(**sections) | {"tests": {name: test}})
    )
    call_command("test", file)  # which raises if the test fails
    assert len(receiver.requests) == sent and len(fluxo.runs()) == len(runs)
