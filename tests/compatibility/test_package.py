"""A package that was written against the release works unchanged."""

from pathlib import Path

import pytest

from tests.support import installs
from tests.support.documents import workflow
from tests.support.servers import wait_until

TICKETS = {
    "/tickets?after=0": (200, [1]),
    "/tickets?after=1": (200, [2, 3, 4, 5]),
    "/tickets?after=5": (503, {}),
    "/tickets/2": (200, {"number": 2}),
    "/tickets/3": (200, {"number": 3, "spam": True}),
    "/tickets/4": (404, {}),
    "/tickets/5": (200, b"scribbles"),
    "/bye": (200, {}),
}


def definitions(url, **settings):
    reply = {"credential": "desk", "path": "/replies/{Data.number}", "text": "No. {Data.number}"}
    step = {"name": "reply", "action": "ticket_reply", "with": reply | {"extra": ["{Data.number}"]}}
    trigger = {"kind": "ticket", "environment": "Production", "credential": "desk", "with": settings}
    return {
        "credentials": {
            "desk": {"type": "tickets", "url": url, "token": "the-token", "hosts": ["127.0.0.1"]}
        },
        "workflows": {"flow": workflow(step)},
        "triggers": {"tickets": trigger | {"routes": [{"workflow": "flow", "parameter": "Data"}]}},
    }


def poll(stack):
    route = f"trigger-runs/{stack.api('POST', 'triggers/tickets/fire')['key']}"
    wait_until(lambda: stack.api("GET", route)["status"] not in ("waiting", "running"), "the poll")
    return (ended := stack.api("GET", route))["status"], " ".join(line["message"] for line in ended["log"])


@pytest.mark.once
def test_its_kind_polls_and_its_action_is_retried_under_one_key(stack, receiver, tmp_path):
    replies = [(503, {}), (201, {})]
    receiver.default = lambda request, _: TICKETS[request.path] if request.method == "GET" else replies.pop(0)
    stack.env["PYTHONPATH"] = str(installs.add_package(Path(__file__).with_name("package"), tmp_path))
    with pytest.raises(AssertionError, match="Nobody waits that long"):
        stack.apply(**definitions(receiver.url, patience="2d", largest="2KB"))
    stack.apply(**definitions(receiver.url, desk="back"))
    stack.up()

    assert "Priming: True. Known: 1." in poll(stack)[1]
    assert "Priming: False. Known: 1, 2, 3, 4, 5." in poll(stack)[1]
    verdicts = {event["id"]: event["verdict"] for event in stack.all("events")}
    assert verdicts == {"1": "primed", "2": "started", "3": "filtered", "4": "filtered", "5": "error"}
    status, log = poll(stack)
    assert status == "failed" and "The desk is closed." in log

    [run] = stack.finished_runs(1)
    assert (run["status"], run["steps"][0]["output"]["status"]) == ("succeeded", 201)
    first, second = (each for each in receiver.requests if each.path == "/replies/2")
    assert second.json == {"text": "No. 2", "extra": [2]} and second.headers["Authorization"] == "the-token"
    assert first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"] != ""
    wait_until(lambda: [each.path for each in receiver.requests].count("/bye") == 3, "each source to close")
