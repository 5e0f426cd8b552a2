from tests.support.documents import webhook, workflow
from tests.support.product import at_once
from triggers.insight import replay


def test_a_replay_uses_todays_definition_is_linked_and_happens_once(fluxo, clock):
    fluxo.simple(condition="false")
    fluxo.call({"n": 1}, id="a")
    fluxo.simple()
    route = f"events/{(original := fluxo.events()[0]['key'])}/replay"
    responses = at_once(4, lambda _: fluxo.post(route))

    [run] = fluxo.runs()
    assert {(response["run"], response["replay_of"], response["id"]) for response in responses} == {
        (run["key"], original, "a")
    }
    assert fluxo.trigger_runs()[-1]["asked_by"] == "API token command line"
    clock.skip(minutes=11)
    assert fluxo.post(route)["run"] != run["key"]


def test_refused_data_is_replayed_once_the_type_is_fixed_but_a_wrong_key_never_is(fluxo):
    fluxo.apply(
        workflows={"flow": workflow(parameters={"Data": {"type": "Integer"}})}, triggers={"hook": webhook()}
    )
    assert [fluxo.call("7").status_code, fluxo.call(8, key="wrong").status_code] == [400, 401]
    fluxo.simple()

    assert fluxo.post("events/replay", {"trigger": "hook", "dry_run": True})["count"] == 1
    assert [fluxo.post("events/replay", {"trigger": "hook"})["count"] for _ in range(2)] == [1, 0]
    assert fluxo.api("POST", f"trigger-runs/{fluxo.trigger_runs()[1]['key']}/retry").status_code in (400, 409)
    assert [run["parameters"] for run in fluxo.runs()] == [{"Data": "7"}]


def test_a_call_to_a_disabled_webhook_can_be_retried_once(fluxo):
    fluxo.simple(enabled=False)
    assert fluxo.call({"n": 1}).status_code == 503
    route = f"trigger-runs/{fluxo.trigger_runs()[0]['key']}/retry"
    assert fluxo.post(route)["key"] == fluxo.post(route)["key"]
    assert len(fluxo.runs()) == 1


def test_a_range_of_missed_times_is_replayed_by_a_worker_with_their_planned_times(fluxo, clock, monkeypatch):
    monkeypatch.setattr(replay, "_BATCH", 2)
    step = {"name": "s", "action": "log", "with": {"message": '{= format_date({Event.time}, "%H")}'}}
    timer = {
        "kind": "timer",
        "environment": "Production",
        "schedule": {"every": "1h"},
        "routes": [{"workflow": "flow"}],
    }
    fluxo.apply(workflows={"flow": workflow(step)}, triggers={"clock": timer})
    fluxo.tick()
    clock.skip(hours=6, minutes=5)
    fluxo.tick()

    wanted = {
        "trigger": "clock",
        "verdict": "missed",
        "since": "2027-01-04T14:00+01:00",
        "until": "2027-01-04T16:00+01:00",
    }
    assert [fluxo.post("events/replay", wanted)["count"] for _ in range(2)] == [3, 0]
    clock.skip(seconds=2)
    fluxo.work()
    assert [run["steps"][0]["output"]["message"] for run in fluxo.runs()] == ["14", "15", "16"]
