from datetime import timedelta

from django.utils import timezone

from fluxo.work import periodic, queues
from runs.executor.executor import Executor
from runs.executor.task import Execute
from tests.support.documents import LOG_STEPS, webhook, workflow
from tests.support.servers import wait_until


def post(receiver, name="send", **more):
    return {
        "name": name,
        "action": "http",
        "with": {"url": f"{receiver.url}/{name}", "json": "{Data}"},
        **more,
    }


def say(name, message, **more):
    return {"name": name, "action": "log", "with": {"message": message}, **more}


def statuses(run):
    return [(step["name"], step["status"]) for step in run["steps"]]


def test_steps_read_earlier_ones_across_queues_and_when_skips(fluxo, receiver):
    receiver.default = (200, {"id": 7})
    fluxo.simple(
        say("first", "x", when="{Data.big}"),
        post(receiver),
        say("last", "{Steps.send.json.id} {Steps.first.skipped}"),
    )
    fluxo.call({"big": False})
    fluxo.work("action_execute")
    assert receiver.requests == []
    fluxo.work()

    [run] = fluxo.runs()
    assert statuses(run) == [("first", "skipped"), ("send", "succeeded"), ("last", "succeeded")]
    assert run["steps"][2]["output"]["message"] == "7 true"


def test_a_transient_fault_is_retried_with_one_key_and_not_before_retry_after(fluxo, receiver, clock):
    receiver.replies = [(503, {}), (429, {}, {"Retry-After": "120"})]
    fluxo.simple(post(receiver))
    fluxo.call({})
    for seconds, calls in [(0, 1), (2, 2), (119, 2), (2, 3)]:
        clock.skip(seconds=seconds)
        fluxo.work()
        assert len(receiver.requests) == calls

    [run] = fluxo.runs()
    assert (run["status"], run["steps"][0]["attempts"]) == ("succeeded", 3)
    assert len({request.headers["Idempotency-Key"] for request in receiver.requests}) == 1


def test_retries_end_by_count_or_by_time(fluxo, receiver, clock):
    receiver.default = (500, {})
    for retries, attempts in [(1, 2), ({"for": "150m"}, 4)]:
        fluxo.simple(post(receiver, retries=retries))
        fluxo.call({})
        for _ in range(6):
            fluxo.work()
            clock.skip(hours=1)
        run = fluxo.runs()[-1]
        assert (run["status"], run["steps"][0]["attempts"]) == ("failed", attempts)


def test_a_final_fault_runs_on_failure_and_a_retry_goes_on_at_the_failed_step(fluxo, receiver):
    receiver.replies = [(200, {}), (422, b"no such customer")]
    flow = workflow(
        post(receiver, "one"), post(receiver, "two"), on_failure=[say("tell", "{Run.error.message}")]
    )
    fluxo.apply(workflows={"flow": flow}, triggers={"hook": webhook()})
    fluxo.call({})
    fluxo.work()
    [run] = fluxo.runs()
    assert statuses(run) == [("one", "succeeded"), ("two", "failed"), ("tell", "succeeded")]
    assert run["steps"][2]["output"]["message"] == '127.0.0.1 answered 422: "no such customer".'

    fluxo.simple()
    fluxo.post(f"runs/{run['key']}/retry")
    assert fluxo.api("POST", f"runs/{run['key']}/retry").status_code == 409
    fluxo.work()
    [run] = fluxo.runs()
    assert (run["status"], run["version"], statuses(run)) == (
        "succeeded",
        1,
        [("one", "succeeded"), ("two", "succeeded")],
    )
    one, two, again = (request.headers["Idempotency-Key"] for request in receiver.requests)
    assert one != two == again


def test_failed_runs_are_counted_first_and_retried_in_bulk_once(fluxo, receiver):
    receiver.replies = [(400, {})] * 3
    fluxo.simple(post(receiver))
    for order in ("North-1", "North-2", "South-1"):
        fluxo.call({"order": order})
    fluxo.work()
    assert fluxo.post("runs/retry", {"q": "North-", "dry_run": True})["count"] == 2
    assert [fluxo.post("runs/retry", q="North-1", trigger="hook")["count"] for _ in range(2)] == [1, 0]
    assert fluxo.api("POST", "runs/retry", {"triger": "hook"}).status_code == 400
    fluxo.work()
    assert [run["status"] for run in fluxo.runs()] == ["succeeded", "failed", "failed"]


def test_a_waiting_run_keeps_its_version_and_can_be_cancelled(fluxo, clock):
    fluxo.simple({"name": "pause", "action": "wait", "with": {"for": "2h"}}, say("after", "old"))
    fluxo.call({})
    fluxo.call({})
    fluxo.work()
    kept, dropped = fluxo.runs(status="waiting")
    fluxo.post(f"runs/{dropped['key']}/cancel")
    fluxo.simple(say("after", "new"))
    clock.skip(hours=2)
    fluxo.work()

    kept, dropped = fluxo.runs()
    assert kept["steps"][1]["output"] == {"message": "old"}
    assert (dropped["status"], statuses(dropped)) == ("cancelled", [("pause", "cancelled")])


def test_a_trigger_starts_the_published_version_unless_it_uses_the_draft(fluxo):
    fluxo.simple(say("s", "published"))
    draft = workflow(say("s", "draft"), publish=False, several_triggers=True)
    fluxo.apply(workflows={"flow": draft}, triggers={"trial": webhook(use_draft=True)})
    fluxo.call({})
    fluxo.call({}, "trial")
    fluxo.work()
    assert [(run["version"], run["steps"][0]["output"]["message"]) for run in fluxo.runs()] == [
        (1, "published"),
        (None, "draft"),
    ]


def test_without_a_published_version_a_call_fails_and_keeps_its_id(fluxo):
    fluxo.apply(workflows={"flow": workflow(publish=False)}, triggers={"hook": webhook()})
    assert fluxo.call({}, id="a").status_code == 500
    fluxo.simple()
    fluxo.call({}, id="a")
    assert fluxo.verdicts() == ["error", "started"]


def test_a_worker_that_lost_its_lease_cannot_write(fluxo, receiver, clock):
    receiver.replies = [lambda *_: receiver.closing.wait() and (200, {"from": "frozen"})]
    receiver.default = (200, {"from": "successor"})
    fluxo.simple(post(receiver, retries=0), *LOG_STEPS)
    fluxo.call({})
    frozen = Executor(Execute(queues.WEB_REQUESTS))
    frozen.take_batch()
    wait_until(lambda: receiver.requests)

    clock.skip(seconds=21)
    fluxo.work()
    receiver.closing.set()
    frozen.calls.see_through(frozen.wind_down, frozen.in_hand)

    [run] = fluxo.runs()
    assert (run["status"], run["steps"][0]["attempts"]) == ("succeeded", 2)
    assert run["steps"][0]["output"]["json"] == {"from": "successor"}


def test_neither_a_backlog_nor_a_hanging_receiver_keeps_another_trigger_waiting(fluxo, receiver):
    receiver.default = lambda request, _: (request.path == "/quick" or receiver.closing.wait()) and (200, {})
    fluxo.apply(
        workflows={"slow": workflow(post(receiver, "slow")), "quick": workflow(post(receiver, "quick"))},
        triggers={"hook": webhook("slow", items="{Item}"), "other": webhook("quick")},
    )
    fluxo.call(list(range(300)))
    fluxo.call({}, "other")
    with fluxo.worker() as worker:
        worker.until(lambda: fluxo.runs(trigger="other", status="succeeded"))
        assert fluxo.runs(trigger="hook", status="succeeded") == []


def test_pruning_removes_old_history_and_keeps_what_the_guarantees_need(fluxo, clock):
    long_wait = {"name": "pause", "action": "wait", "when": "{Data.waits}", "with": {"for": "60d"}}
    fluxo.apply(
        workflows={"flow": workflow(long_wait), "later": workflow()},
        triggers={
            "hook": webhook(subject="{Item.who}", frequency="once"),
            "slow": webhook("later", delay="60d"),
        },
    )
    fluxo.call({"who": "ann"}, id="done")
    fluxo.call({"who": "bob", "waits": True}, id="waiting")
    fluxo.call({}, "slow", id="held")
    fluxo.work()
    clock.skip(days=31)
    periodic.prune.run()
    assert [event["id"] for event in fluxo.events()] == ["waiting", "held"]
    assert (len(fluxo.runs()), len(fluxo.trigger_runs())) == (1, 2)

    fluxo.call({"who": "cat"}, id="done")
    fluxo.call({"who": "ann"}, id="new")
    assert fluxo.verdicts(since=(timezone.now() - timedelta(days=1)).isoformat()) == ["duplicate", "limited"]
    clock.skip(days=60)
    periodic.prune.run()
    fluxo.call({"who": "cat"}, id="done")
    fluxo.work()
    assert [run["status"] for run in fluxo.runs()] == ["succeeded"] * 3
