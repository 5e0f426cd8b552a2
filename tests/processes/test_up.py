import json
import os
import signal

import pytest

from tests.support.banner import post_as_curl_would, printed
from tests.support.documents import webhook, workflow
from tests.support.processes import children, family
from tests.support.product import at_once
from tests.support.servers import wait_until


@pytest.mark.once
def test_the_demo_runs_a_shipment_once_and_stops_cleanly(new_stack):
    stack = new_stack(org="HarbourLogistics")
    up = stack.up("--demo")
    line = printed(up, r"^curl .*")[0]
    assert printed(up, r"password (\S+)") and f"{stack.url}/admin/" in up.log.read_text()

    first, second = (json.loads(post_as_curl_would(stack, line).data) for _ in range(2))
    [run] = stack.finished_runs(1)
    assert (run["status"], run["trigger_run"]) == ("succeeded", first["key"])
    assert second["duplicate_of"] == first["key"] and "Duplicate of the call" in second["reason"]

    up.send_signal(signal.SIGTERM)
    assert up.wait(60) == 0
    assert stack.status("/healthz") is None
    assert "Traceback" not in stack.logs()


def test_fifty_simultaneous_calls_with_one_id_give_one_run(stack):
    stack.apply(workflows={"flow": workflow()}, triggers={"hook": webhook()})
    stack.up("--web-processes", "2")
    responses = at_once(50, lambda _: stack.call({}, id="one"))

    [run] = stack.finished_runs(1)
    assert {response.status for response in responses} == {200}
    assert [response.json()["duplicate_of"] for response in responses].count(run["trigger_run"]) == 49


@pytest.mark.once
def test_up_restarts_what_dies(stack):
    stack.apply(workflows={"flow": workflow()}, triggers={"hook": webhook()})
    up = stack.up()
    before = family(up).keys() - {up.pid}
    for child in children(up):
        os.kill(child, signal.SIGKILL)
    # The killed web server's worker still answers until it notices.
    wait_until(lambda: before.isdisjoint(family(up)), "the old processes to end")
    wait_until(lambda: up.log.read_text().count("starting it again") >= 2)

    wait_until(lambda: stack.call({}, id="a"), "a response")
    assert [run["status"] for run in stack.finished_runs(1)] == ["succeeded"]


@pytest.mark.once
@pytest.mark.parametrize(("command", "child_count"), [("up", 2), ("web", 1)])
def test_a_kill_while_children_are_loading_leaves_no_orphan(stack, command, child_count):
    process = stack.start(command, "--port", stack.port)
    wait_until(lambda: len(children(process)) >= child_count, "its children")
    os.kill(process.pid, signal.SIGKILL)

    wait_until(lambda: not family(process), "every process to end")
    assert stack.status("/healthz") is None
