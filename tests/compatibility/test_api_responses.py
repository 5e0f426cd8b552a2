"""Real responses keep their status and fields, with their types, also those that OpenAPI does not describe."""

import pytest

from tests.compatibility import facts
from tests.support.documents import KEY, webhook, workflow
from tests.support.servers import wait_until

_TYPES = {str: "text", bool: "boolean", int: "number", float: "number", list: "list", dict: "map"}


def fields(value, path=""):
    """Yield each field as `path(type)`. A null says nothing of its type."""
    if path and not path.endswith("]"):
        yield path if value is None else f"{path}({_TYPES[type(value)]})"
    if isinstance(value, dict) and path != "cursor":  # what a cursor holds is up to its kind
        for name, inner in value.items():
            yield from fields(inner, f"{path}.{name}".lstrip("."))
    elif isinstance(value, list):
        for inner in value:
            yield from fields(inner, f"{path}[]")


class Caller:
    """Calls routes, and notes the fields of each response under its route and status."""

    def __init__(self, stack):
        self.stack, self.seen = stack, {}

    def __call__(self, line, body=None, *, token=None, **names):
        method, route = line.format(**names).split()
        route = route if route.startswith("/") else f"/api/v1/organizations/acme/{route}"
        headers = {"Authorization": f"Bearer {token or self.stack.token}"}
        if isinstance(body, bytes):
            response = self.stack.request(
                method, route, body=body, headers=headers | {"Content-Type": "text/csv"}
            )
        else:
            response = self.stack.request(method, route, json=body, headers=headers)
        data = response.json() if "json" in response.headers.get("Content-Type", "") else None
        self.seen.setdefault(f"{line} {response.status}", set()).update(fields(data))
        return data

    def hook(self, slug, body, token=KEY):
        return self("POST /organizations/acme/webhooks/{slug}", body, token=token, slug=slug)


def define(stack, receiver):
    item = {"id": "1", "title": "One"}
    receiver.default = lambda request, _: (
        (200, {"version": "1", "items": [item]}) if request.method == "GET" else (400, {})
    )
    send = {"name": "send", "action": "http", "with": {"url": receiver.url, "json": "{Data}"}}
    strict = workflow(parameters={"Data": {"type": "Integer"}})
    feed = {"kind": "feed", "environment": "Production", "with": {"url": receiver.url, "start": "all"}}
    stack.apply(
        workflows={"flow": workflow(several_triggers=True), "failing": workflow(send), "strict": strict},
        triggers={
            "hook": webhook(condition="{Item.n} > 0", subject="{Item.n}"),
            "failing": webhook("failing"),
            "strict": webhook("strict"),
            "later": webhook(delay="7d"),
            "news": feed | {"routes": [{"workflow": "flow"}]},
        },
    )


def before_any_worker(call):
    """Without a worker, runs and polls stay in the state that these routes need."""
    call.hook("hook", {"n": 1})
    [run] = call("GET runs")["results"]
    call("POST runs/{key}/cancel", key=run["key"])
    call("POST runs/{key}/cancel", key=run["key"])
    poll = call("POST triggers/news/fire")
    poll = call("POST trigger-runs/{key}/retry", key=poll["key"])
    call("POST trigger-runs/{key}/abort", key=poll["key"])
    call("GET /healthz")
    call("GET /healthz/workers")
    call(
        "PUT channels/shop",
        {"environment": "Production", "name": "Shop", "attributes": {"points": "Integer"}},
    )


def history(call):
    for action in ("start", "cancel"):
        call.hook("later", {"n": 1})
        [held] = call("GET events?verdict=held")["results"]
        call(f"POST events/{{key}}/{action}", key=held["key"])
    for _ in range(3):  # enough for an alarm
        call.hook("failing", {"n": 1})
    call.hook("hook", {"n": 1})
    call("POST triggers/news/fire")
    call.stack.finished_runs(7)
    wait_until(lambda: call.stack.all("alarms"), "an alarm")
    for route in (
        "alarms",
        "triggers",
        "trigger-runs",
        "events",
        "runs",
        "triggers/hook",
        "triggers/news/state",
    ):
        call(f"GET {route}")
    call("GET runs?limit=1")
    event, failed = call.stack.all("events?trigger=hook")[-1], call.stack.all("runs?status=failed")[0]
    call("GET events/{key}", key=event["key"])
    call("GET trigger-runs/{key}", key=event["trigger_run"])
    call("GET runs/{key}", key=failed["key"])
    call("GET triggers/hook/explain?subject=1")
    call("GET explain?q=One")
    call("POST triggers/hook/test", {"item": {"n": 1}})
    call("POST triggers/hook/backtest", {"changes": {"condition": "{Item.n} > 5"}})
    call("POST events/replay", {"trigger": "hook", "dry_run": True})
    call("POST runs/retry", {"status": "failed", "dry_run": True})
    call("POST events/{key}/replay", key=event["key"])
    call("POST runs/{key}/retry", key=failed["key"])
    for route in ("news/reset", "hook/disable", "hook/enable"):
        call(f"POST triggers/{route}")


def contacts(call):
    call("PUT channels/shop/audiences/gold")
    call("PUT channels/shop/campaigns/spring", {"url": "https://shop.example.com/"})
    call("PATCH channels/shop/contacts/ann", {"attributes": {"points": 5}})
    call("PUT channels/shop/audiences/gold/members/ann")
    call(
        "POST channels/shop/contacts/ann/events", {"type": "friend_track_event", "event": "follow", "id": "1"}
    )
    key = call("POST channels/shop/imports?preview=true", b"id,points\nbob,5\ncy,many\n")["key"]
    wait_until(lambda: call.stack.api("GET", f"channels/shop/imports/{key}")["status"] == "previewed")
    call("POST channels/shop/imports/{key}/start", {}, key=key)
    wait_until(lambda: call.stack.api("GET", f"channels/shop/imports/{key}")["status"] == "succeeded")
    for route in ("", "/contacts", "/contacts/ann", "/contacts/ann/events", "/export", "/imports"):
        call(f"GET channels/shop{route}")
    call("GET channels/shop/imports/{key}", key=key)
    call("GET channels/shop/imports/{key}/refused", key=key)
    call("GET channels")
    call("GET dead-letters")
    call("POST /organizations/acme/channels/shop/line", {})
    for route in ("/audiences/gold/members/ann", "/contacts/ann", "/audiences/gold", "/campaigns/spring", ""):
        call(f"DELETE channels/shop{route}")


def refusals(call):
    call.hook("strict", {"n": 1})
    call.hook("hook", {"n": 1}, token="wrong")
    call.hook("absent", {})
    call("GET /organizations/acme/webhooks/hook", token=KEY)
    call("GET runs", token="wrong")
    call("GET runs?limit=many")
    call("GET triggers/absent")


@pytest.mark.once
def test_no_response_loses_its_status_or_a_field(stack, receiver):
    define(stack, receiver)
    stack.web()
    before_any_worker(call := Caller(stack))
    stack.start("worker", "--beat")
    for part in (history, contacts, refusals):
        part(call)
    # A field that was null in the release may have a value now.
    offered = {
        route: words | {word.partition("(")[0] for word in words if not facts.RECORDING}
        for route, words in call.seen.items()
    }
    assert facts.lost("api-responses", offered) == []
