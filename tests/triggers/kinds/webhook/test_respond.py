import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError
from django.db import connection

from tests.support.documents import KEY, webhook, workflow
from tests.support.servers import wait_until
from tests.support.webhooks import errors

WAITS = {"with": {"respond": {"within": "30s"}}}
FAIL = {"name": "stop", "action": "fail", "with": {"message": "No."}}
PAUSE = {"name": "pause", "action": "wait", "with": {"for": "1h"}}


def respond(name="reply", **settings):
    return {"name": name, "action": "respond", "with": settings}


def delivered(run):
    return [step["output"]["delivered"] for step in run["steps"] if "delivered" in (step["output"] or {})]


def call_and_work(fluxo, data, **how):
    """The caller waits in a thread, while this one is the worker."""

    def call():
        try:
            return fluxo.call(data, **how)
        finally:
            connection.close()

    before = len(fluxo.events())
    with ThreadPoolExecutor(1) as thread:
        response = thread.submit(call)
        wait_until(lambda: len(fluxo.events()) > before, "the call to be stored")
        fluxo.work()
        return response.result(20)  # sooner than `within`, so nothing passes by timing out


def test_the_first_respond_step_decides_and_only_an_equal_duplicate_gets_the_same(fluxo, settings):
    headers = {"X-Order": "{Data.id}", "Set-Cookie": "sessionid=1", "Content-Security-Policy": "none"}
    fluxo.simple(
        respond(status="{Data.status}", headers=headers, json={"id": "{Data.id}"}),
        respond("again"),
        PAUSE,
        **WAITS,
    )
    assert fluxo.stderr.count("cannot set this header") == 2
    order = {"id": 7, "status": 201}
    first = call_and_work(fluxo, order, id="a")

    settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [str(settings.SECRET_KEY)], "another key"
    fluxo.command("rotate_key")
    settings.SECRET_KEY_FALLBACKS = []
    for response in (first, fluxo.call(order, id="a")):
        assert (response.status_code, response.json(), response["X-Order"]) == (201, {"id": 7}, "7")
        assert (response["Content-Security-Policy"], response["X-Content-Type-Options"]) == (
            "sandbox",
            "nosniff",
        )
        assert not response.has_header("Set-Cookie")
    assert "data differs" in fluxo.call(order | {"id": 8}, id="a").json()["reason"]
    assert [delivered(run) for run in fluxo.runs()] == [[True, False]]


@pytest.mark.once
def test_without_a_response_the_caller_gets_the_usual_one_or_500_if_the_run_failed(fluxo):
    steps = [FAIL | {"when": '{Data} == "fails"'}, respond() | {"when": "false"}]
    fluxo.simple(*steps, condition='{Data} != "filtered"', **WAITS)
    assert "Started" in call_and_work(fluxo, "ends").json()["reason"]
    assert "Not started" in call_and_work(fluxo, "filtered").json()["reason"]
    failed = call_and_work(fluxo, "fails", id="a")
    assert errors(failed, 500) == {"": "The run failed before it responded."}
    assert call_and_work(fluxo, "fails", id="a").json()["duplicate_of"] == failed.json()["key"]
    fluxo.simple(respond(), delay="1h", **WAITS)
    assert "Held until" in call_and_work(fluxo, 1).json()["reason"]


def test_a_response_that_comes_too_late_is_not_delivered_but_kept_for_a_duplicate(fluxo):
    fluxo.simple(respond(body="Late"), **{"with": {"respond": {"within": "1s"}, "reply": {"body": "Wait"}}})
    assert fluxo.call(1, id="a").content == b"Wait"
    fluxo.work()
    assert (delivered(fluxo.runs()[0]), fluxo.call(1, id="a").content) == ([False], b"Late")


@pytest.mark.once
def test_a_child_has_no_caller_and_on_failure_may_respond(fluxo):
    steps = [{"name": "child", "action": "workflow", "with": {"workflow": "inner"}}, FAIL]
    sorry = respond(status=422, body="<p>{Data}</p>", headers={"content-type": "text/html"})
    fluxo.apply(
        workflows={"flow": workflow(*steps, on_failure=[sorry]), "inner": workflow(respond(body="Child"))},
        triggers={"hook": webhook(**WAITS)},
    )
    response = call_and_work(fluxo, "Köln")
    assert (response.status_code, response["Content-Type"], response.content.decode()) == (
        422,
        "text/html",
        "<p>Köln</p>",
    )
    assert [delivered(run) for run in fluxo.runs()] == [[True], [False]]


@pytest.mark.once
def test_data_never_becomes_a_headers_syntax_or_a_strange_status(fluxo):
    fluxo.simple(respond(status="{Data.status}", headers={"Location": "{Data.to}"}), **WAITS)
    for data in ({"status": 303, "to": "/a\r\nSet-Cookie: b=c"}, {"status": 101}):
        assert call_and_work(fluxo, data).status_code == 500
    said = json.dumps([run["error"] for run in fluxo.runs()])
    assert "cannot hold a line break" in said and "from 200 to 599" in said


@pytest.mark.once
@pytest.mark.parametrize(
    ("step", "trigger", "said"),
    [
        (respond(), {"with": {"respond": {"within": "31s"}}}, "at most 30s"),
        (respond(), WAITS | {"items": "{Item}"}, "one response"),
        (respond(json=1, body="a"), {}, "only one of json and body"),
        (respond(status=99), {}, "from 200 to 599"),
    ],
)
def test_settings_that_cannot_work_are_refused(fluxo, step, trigger, said):
    with pytest.raises(CommandError, match=said):
        fluxo.simple(step, **trigger)


def test_callers_wait_without_threads_and_one_that_hangs_up_is_noticed(stack):
    stack.apply(workflows={"flow": workflow(respond(json="{Data}"))}, triggers={"hook": webhook(**WAITS)})
    stack.web()

    def begin(number):
        caller = socket.create_connection(("127.0.0.1", stack.port), timeout=60)
        headers = (
            f"Host: x\r\nAuthorization: Bearer {KEY}\r\nContent-Type: application/json\r\nConnection: close"
        )
        request = f"POST /organizations/acme/webhooks/hook HTTP/1.1\r\n{headers}\r\nContent-Length: 3\r\n\r\n{number}"
        caller.sendall(request.encode())
        return caller

    callers = {number: begin(number) for number in range(100, 200)}
    wait_until(lambda: stack.sql("SELECT count(*) FROM runs_run") == [(100,)], "all calls to be stored")
    callers.pop(100).close()
    wait_until(
        lambda: stack.sql("SELECT sum(waiting) FROM runs_caller") == [(99,)], "the hang-up to be noticed"
    )
    stack.start("worker")
    for number, caller in callers.items():
        with caller, caller.makefile("rb") as response:
            assert response.read().endswith(b"\r\n\r\n%d" % number)
    outcomes = {run["parameters"]["Data"]: delivered(run) for run in stack.finished_runs(100)}
    assert outcomes == {100: [False]} | {number: [True] for number in callers}


@pytest.mark.once
def test_saving_warns_if_callers_cannot_get_the_response(fluxo):
    for step, trigger, said in [
        (respond(), {}, "flow has a respond step, but the callers of hook wait for it only with"),
        (PAUSE, WAITS, "No route of hook leads to a respond step"),
        (respond(), WAITS | {"batch": {"within": "1s"}}, "only the last can get its response"),
        (respond(), WAITS | {"delay": "1m"}, "for longer than its caller waits"),
    ]:
        fluxo.simple(step, **trigger)
        assert "triggers.hook.with.respond: " in fluxo.stderr and fluxo.stderr.count(said) == 1
    fluxo.simple(respond(), **WAITS, delay="1s")
    assert fluxo.stderr == ""
    fluxo.apply(workflows={"flow": workflow(PAUSE)})
    assert "No route of hook leads to a respond step" in fluxo.stderr
