import itertools
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.documents import webhook, workflow
from tests.support.product import at_once
from tests.support.servers import wait_until


@contextmanager
def load(stack):
    """Senders that each retry a call until it gets a 200. Gives the ids that did."""
    accepted, numbers, stop = [], itertools.count(), threading.Event()

    def send():
        while not stop.is_set() and (n := next(numbers)) < 5000:
            while not stop.wait(0.02):
                if (response := stack.call({"n": n}, id=str(n))) and response.status == 200:
                    accepted.append(n)
                    break

    with ThreadPoolExecutor(6) as threads:
        senders = [threads.submit(send) for _ in range(6)]
        try:
            yield accepted
        finally:
            stop.set()
        for sender in senders:
            sender.result()


def test_killing_everything_under_load_loses_no_call_and_doubles_no_run(stack, receiver):
    """In the scaled set-up Redis is emptied too, while all is down and again under load."""
    step = {"name": "send", "action": "http", "with": {"url": receiver.url, "json": "{Data}"}}
    stack.apply(workflows={"flow": workflow(step)}, triggers={"hook": webhook()})
    receiver.replies = [lambda *_: receiver.closing.wait() and None] * 3  # in hand when the kill comes
    up = stack.up()
    with load(stack) as accepted:
        wait_until(lambda: len(accepted) > 100 and len(receiver.requests) > 3)
        stack.kill(up)
        before = len(accepted)
        for more in (50, 100):
            if stack.redis:
                stack.redis.client.flushall()
            if up.returncode is not None:
                up = stack.up()
            wait_until(lambda more=more: len(accepted) > before + more)

    runs = stack.finished_runs(len(accepted))
    counts, keys = Counter(run["parameters"]["Data"]["n"] for run in runs), defaultdict(set)
    for request in receiver.requests:
        keys[request.json["n"]].add(request.headers["Idempotency-Key"])
    assert set(accepted) <= set(counts) == set(keys) and set(counts.values()) == {1}
    assert {run["status"] for run in runs} == {"succeeded"} and {len(own) for own in keys.values()} == {1}
    assert len(receiver.requests) >= len(runs) + 3


def test_two_beats_fire_each_time_once(stack):
    timer = {
        "kind": "timer",
        "environment": "Production",
        "schedule": {"every": "1s"},
        "routes": [{"workflow": "flow"}],
    }
    beats = [stack.start("beat") for _ in range(2)]
    stack.web()
    stack.apply(workflows={"flow": workflow()}, triggers={"clock": timer | {"with": {"catch_up": "all"}}})
    wait_until(lambda: len(stack.all("events")) >= 4)
    assert [beat.poll() for beat in beats] == [None, None]
    stack.kill(beats[0])
    count = len(stack.all("events"))
    events = wait_until(lambda: len(found := stack.all("events")) >= count + 2 and found)

    seconds = [int(event["id"][-3:-1]) for event in events]
    assert {event["verdict"] for event in events} == {"started"}
    assert {(later - earlier) % 60 for earlier, later in itertools.pairwise(seconds)} == {1}
    assert "No worker is running" in stack.request("GET", "/healthz/workers").json()["problems"][0]


@pytest.mark.scaled
def test_work_goes_on_while_redis_is_stopped(stack):
    stack.apply(workflows={"flow": workflow()}, triggers={"hook": webhook()})
    stack.up()
    stack.redis.stop()
    assert stack.call({}).status == 200
    assert [run["status"] for run in stack.finished_runs(1)] == ["succeeded"]


def test_a_hundred_simultaneous_events_against_once_give_one_run(stack):
    stack.apply(workflows={"flow": workflow()}, triggers={"hook": webhook(frequency="once")})
    stack.up("--web-processes", "2")
    for _ in range(2):
        assert {response.status for response in at_once(100, lambda _: stack.call({}))} == {200}
        if stack.redis:
            stack.redis.client.flushall()
    assert Counter(event["verdict"] for event in stack.all("events")) == {"started": 1, "limited": 199}
