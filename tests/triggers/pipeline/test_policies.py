import pytest

from tests.support.documents import webhook, workflow
from tests.support.product import at_once

WAIT = {"name": "pause", "action": "wait", "with": {"for": "1h"}}


def later(fluxo, clock, **duration):
    clock.skip(**duration)
    fluxo.work()


def test_the_first_route_whose_filter_holds_wins(fluxo):
    routes = [
        {"filter": "{Item.n} > 10", "workflow": "flow", "parameters": {"Data": "big {Item.n}"}},
        {
            "filter": "{Item.n} > 5",
            "steps": [{"name": "s", "action": "log", "with": {"message": "{Item.n}"}}],
        },
    ]
    fluxo.simple(routes=routes)
    for n in (11, 6, 1, "x"):
        fluxo.call({"n": n})
    fluxo.work()
    assert fluxo.verdicts() == ["started", "started", "no_route", "error"]
    big, medium = fluxo.runs()
    assert (big["parameters"], medium["steps"][0]["output"]) == ({"Data": "big 11"}, {"message": "6"})


def test_only_an_event_that_starts_a_run_uses_up_once(fluxo):
    fluxo.simple(condition="{Item.points} >= 1000", frequency="once", subject="{Item.who}")
    for who, points in [(7, 740), (7, 1000), ("7", 2000), (8, 1000), (None, 1000)]:
        fluxo.call({"who": who, "points": points})
    assert fluxo.verdicts() == ["filtered", "started", "limited", "started", "error"]
    assert (
        fluxo.events()[0]["reason"]
        == "Not started: {Item.points} was 740, and the condition needs at least 1000."
    )


def test_simultaneous_transactions_against_once_give_one_run(fluxo):
    timer = {
        "kind": "timer",
        "environment": "Production",
        "schedule": {"every": "7d"},
        "routes": [{"workflow": "flow"}],
    }
    fluxo.apply(workflows={"flow": workflow()}, triggers={"clock": timer | {"frequency": "once"}})
    assert fluxo.token
    at_once(10, lambda _: fluxo.post("triggers/clock/fire"))
    assert sorted(fluxo.verdicts()) == ["limited"] * 9 + ["started"]


@pytest.mark.parametrize(
    ("policy", "verdicts"),
    [
        ({"frequency": {"times": 2, "per": "3h"}}, "started started limited started started limited"),
        ({"cooldown": "2h"}, "started limited started limited started limited"),
    ],
)
def test_limits_over_time(fluxo, clock, policy, verdicts):
    fluxo.simple(**policy)
    for _ in range(6):
        fluxo.call({})
        clock.skip(hours=1)
    assert fluxo.verdicts() == verdicts.split()


def test_a_long_delay_gives_one_run_and_reserves_its_limit_meanwhile(fluxo, clock):
    fluxo.simple(delay="7d", frequency="once")
    fluxo.call({"n": 1}, id="a")
    fluxo.call({"n": 2})
    later(fluxo, clock, days=6)
    assert fluxo.verdicts() == ["held", "limited"]
    later(fluxo, clock, days=1)
    later(fluxo, clock, days=1)

    [run] = fluxo.runs()
    assert (run["status"], run["parameters"]) == ("succeeded", {"Data": {"n": 1}})
    assert f"started run {run['key'][-6:]}" in fluxo.call({"n": 1}, id="a").json()["reason"]


@pytest.mark.parametrize("ending", ["expired", "filtered", "cancelled", "by hand"])
def test_a_hold_that_does_not_start_gives_its_reservation_back(fluxo, clock, ending):
    policy = {"delay": "1h", "frequency": "once", "expires_after": "1h", "recheck": True}
    fluxo.simple(condition="now() < {Item.until}", **policy)
    fluxo.call({"until": "2027-01-04T12:30" if ending == "filtered" else "2030-01-01"})
    if ending == "cancelled":
        fluxo.post("triggers/hook/disable")
    if ending == "by hand":
        fluxo.post(f"events/{fluxo.events()[0]['key']}/cancel")
    later(fluxo, clock, hours=3 if ending == "expired" else 1)
    fluxo.post("triggers/hook/enable")
    fluxo.call({"until": "2030-01-01"})

    assert fluxo.verdicts() == [ending.replace("by hand", "cancelled"), "held"]
    assert ("was disabled" in fluxo.events()[0]["reason"]) == (ending == "cancelled")


def test_a_held_run_can_be_started_early_once(fluxo):
    fluxo.simple(delay="7d")
    fluxo.call({})
    route = f"events/{fluxo.events()[0]['key']}/start"
    assert [fluxo.api("POST", route).status_code for _ in range(2)] == [200, 409]
    assert len(fluxo.runs()) == 1


def test_checking_out_one_cart_cancels_only_its_reminder(fluxo, clock):
    fluxo.apply(
        workflows={"flow": workflow()},
        triggers={
            "hook": webhook(subject="{Item.cart}", delay="1h", cancel_on=["checkout"]),
            "checkout": webhook(subject="{Item.cart}", condition="{Item.paid}", routes=[]),
        },
    )
    fluxo.call({"cart": "a"})
    fluxo.call({"cart": "b"})
    fluxo.call({"cart": "a", "paid": True}, "checkout", id="order-1")
    fluxo.call({"cart": "b", "paid": False}, "checkout")
    later(fluxo, clock, hours=1)

    assert [run["parameters"]["Data"]["cart"] for run in fluxo.runs()] == ["b"]
    assert fluxo.events()[0]["reason"].startswith("Cancelled by the event order-1 of checkout")


def test_debounce_starts_the_last_event_after_quiet_also_within_one_batch(fluxo, clock):
    fluxo.simple(debounce="10m", frequency="once", items="{Item}")
    fluxo.call([1, 2])
    later(fluxo, clock, minutes=9)
    fluxo.call([3])
    later(fluxo, clock, minutes=9)
    assert fluxo.runs() == []
    later(fluxo, clock, minutes=1)
    assert fluxo.verdicts() == ["debounced", "debounced", "started"]


def test_concurrency_starts_the_rest_in_order(fluxo, clock):
    fluxo.simple(WAIT, concurrency=2, subject="{Item.who}")
    for n, who in enumerate("aaaaab"):
        fluxo.call({"who": who, "n": n})

    def started():
        fluxo.work()
        return [run["parameters"]["Data"]["n"] for run in fluxo.runs()]

    assert started() == [0, 1, 5]
    fluxo.post(f"runs/{fluxo.runs()[0]['key']}/cancel")
    fluxo.call({"who": "a", "n": 6})
    fluxo.post(f"events/{fluxo.events()[2]['key']}/cancel")
    assert started() == [0, 1, 5, 3]
    clock.skip(hours=1)
    assert started() == [0, 1, 5, 3, 4, 6]


def test_workers_that_race_for_due_holds_start_each_once(fluxo, clock):
    fluxo.simple(delay="1m", items="{Item}", subject="{Item}")
    fluxo.call(list(range(30)))
    clock.skip(minutes=1)
    at_once(3, lambda _: type(fluxo)(fluxo.folder).work())
    assert sorted(run["parameters"]["Data"] for run in fluxo.runs()) == list(range(30))
