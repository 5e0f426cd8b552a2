import json
import os
import signal
from pathlib import Path

from tests.support.banner import post_as_curl_would, printed
from tests.support.documents import webhook, workflow
from tests.support.product import at_once
from tests.support.servers import wait_until


def test_the_demo_runs_a_shipment_once_and_stops_cleanly(new_stack):
    stack = new_stack(fresh=True, org="HarbourLogistics")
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
    answers = at_once(50, lambda _: stack.call({}, id="one"))

    [run] = stack.finished_runs(1)
    assert {answer.status for answer in answers} == {200}
    assert [answer.json()["duplicate_of"] for answer in answers].count(run["trigger_run"]) == 49


def test_up_restarts_what_dies(stack):
    stack.apply(workflows={"flow": workflow()}, triggers={"hook": webhook()})
    up = stack.up()
    for child in Path(f"/proc/{up.pid}/task/{up.pid}/children").read_text().split():
        os.kill(int(child), signal.SIGKILL)
    wait_until(lambda: up.log.read_text().count("starting it again") >= 2)

    wait_until(lambda: stack.call({}, id="a"), "an answer")
    assert [run["status"] for run in stack.finished_runs(1)] == ["succeeded"]
