import pytest
from django.core.management import CommandError

from fluxo.work import queues, timer
from tests.support.documents import webhook, workflow
from tests.support.product import at_once
from tests.support.shop import Shop, rule

WAIT = {"name": "pause", "action": "wait", "with": {"for": "1h"}}
TWO_A_MINUTE = {"times": 2, "per": "1m"}


def later(fluxo, clock, **duration):
    clock.skip(**duration)
    fluxo.work()


def given(fluxo, **query):
    return [run["parameters"]["Data"] for run in fluxo.runs(**query)]


def call(fluxo, *items, slug="hook"):
    return [fluxo.call(item, slug) for item in items]


def test_a_throttle_starts_the_rest_in_order_as_its_window_moves(fluxo, clock):
    fluxo.simple(throttle=TWO_A_MINUTE)
    call(fluxo, 1)
    clock.skip(seconds=20)
    call(fluxo, 2, 3, 4, 5)
    assert fluxo.verdicts() == ["started"] * 2 + ["held"] * 3
    assert "at most 2 runs start per 1m" in fluxo.get("triggers/hook/explain")["summary"]
    assert fluxo.post("triggers/hook/test", {"item": 0})["verdict"] == "held"

    for seconds, count in ((39, 2), (1, 3), (19, 3), (1, 4)):
        later(fluxo, clock, seconds=seconds)
        assert given(fluxo) == [1, 2, 3, 4][:count]
    clock.skip(minutes=5)
    call(fluxo, 6, 7)  # There is room, but the fifth is still before them.
    fluxo.work()
    assert given(fluxo) == [1, 2, 3, 4, 5, 6]


def test_a_worker_checks_when_the_throttle_opens_and_not_at_its_next_regular_time(fluxo, clock):
    fluxo.simple(throttle=TWO_A_MINUTE)
    call(fluxo, 1, 2, 3)
    assert timer.pause(queues.ALL) == timer.INTERVAL
    clock.skip(seconds=59.75)
    assert timer.pause(queues.ALL) == pytest.approx(0.25, abs=0.001)


def test_simultaneous_calls_never_exceed_the_throttle_of_their_subject(fluxo):
    weekly = {"kind": "timer", "environment": "Production", "schedule": {"every": "7d"}}
    throttled = {"throttle": {"times": 3, "per": "1h"}, "routes": [{"workflow": "flow"}]}
    fluxo.apply(
        workflows={"flow": workflow(several_triggers=True)},
        triggers={"clock": weekly | throttled, "hook": webhook(subject="{Item}", throttle=TWO_A_MINUTE)},
    )
    assert fluxo.token
    at_once(8, lambda _: fluxo.post("triggers/clock/fire"))
    assert sorted(fluxo.verdicts()) == ["held"] * 5 + ["started"] * 3
    call(fluxo, *"aaab")
    assert fluxo.verdicts(trigger="hook") == ["started", "started", "held", "started"]


def test_throttle_and_concurrency_share_a_queue_that_can_be_cancelled_skipped_or_outlasted(fluxo, clock):
    fluxo.simple(WAIT, throttle={"times": 1, "per": "10m"}, concurrency=2, expires_after="30m")
    call(fluxo, 1, 2, 3, 4, 5)
    keys = [event["key"] for event in fluxo.events()]
    fluxo.post(f"events/{keys[1]}/cancel")
    later(fluxo, clock, minutes=10)
    later(fluxo, clock, minutes=10)
    assert given(fluxo) == [1, 3]
    assert fluxo.post(f"events/{keys[4]}/start")["verdict"] == "started"
    later(fluxo, clock, minutes=10)
    assert fluxo.verdicts() == ["started", "cancelled", "started", "expired", "started"]


def test_a_retry_does_not_count_and_an_edit_lets_nothing_overtake(fluxo, clock):
    broken = {"name": "note", "action": "log", "with": {"message": "{= 1 / {Data}}"}}
    fluxo.simple(broken, throttle={"times": 1, "per": "1h"})
    call(fluxo, *range(12))
    later(fluxo, clock, minutes=59)
    fluxo.post(f"runs/{fluxo.runs(status='failed')[0]['key']}/retry")
    later(fluxo, clock, minutes=1)
    assert given(fluxo) == [0, 1]
    fluxo.simple(broken, throttle={"times": 10, "per": "1h"})
    fluxo.work()
    assert given(fluxo) == list(range(11))
    fluxo.simple(broken)
    fluxo.work()
    assert given(fluxo) == list(range(12))


def test_a_batch_starts_when_it_is_full_or_its_time_is_up(fluxo, clock):
    step = {"name": "note", "action": "log", "with": {"message": "{Item} {Event.id}"}}
    fluxo.simple(step, batch={"size": 3, "within": "10m"})
    for n in range(4):
        fluxo.call(n, id=f"id-{n}")
    later(fluxo, clock, minutes=9)
    fluxo.call(4, id="id-4")
    assert fluxo.get("triggers/hook/explain")["summary"].startswith(
        "Held as event 2 of a batch, until it has 3"
    )
    assert "event 3 of a batch, which is now full" in fluxo.post("triggers/hook/test", {"item": 5})["reason"]
    later(fluxo, clock, minutes=1)

    first, second = fluxo.runs()
    assert given(fluxo) == [[0, 1, 2], [3, 4]]
    assert first["steps"][0]["output"] == {"message": "2 id-2"}
    assert [(event["verdict"], event["run"]) for event in fluxo.events()] == [
        ("started", run["key"]) for run in (first, first, first, second, second)
    ]
    assert f"started run {first['key'][-6:]}" in fluxo.call(0, id="id-0").json()["reason"]


def test_each_subject_and_route_has_its_own_batch_on_the_schedule(fluxo, clock):
    routes = [{"filter": "{Item.n} > 9", "workflow": "flow", "parameter": "Data"}, *webhook()["routes"]]
    fluxo.simple(
        routes=routes, subject="{Item.who}", items="{Item}", batch={"schedule": {"cron": "0 9 * * *"}}
    )
    clock.set("2027-03-01T07:59:00Z")
    fluxo.call([{"who": who, "n": n} for who, n in zip("abaa", (1, 2, 10, 3), strict=True)])
    later(fluxo, clock, seconds=59)
    assert fluxo.runs() == []
    later(fluxo, clock, seconds=1)
    assert [[item["n"] for item in items] for items in given(fluxo)] == [[1, 3], [2], [10]]


def test_cancel_takes_one_event_out_and_start_early_releases_the_batch_as_one_use(fluxo):
    fluxo.simple(batch={"size": 4, "within": "1h"}, frequency="once")
    call(fluxo, 1, 2, 3)
    first, second, _ = (event["key"] for event in fluxo.events())
    fluxo.post(f"events/{first}/cancel")
    call(fluxo, 4)
    fluxo.work()
    assert fluxo.post(f"events/{second}/start")["reason"].endswith("for a batch of 3 events.")
    call(fluxo, 5)
    assert given(fluxo) == [[2, 3, 4]]
    assert fluxo.verdicts() == ["cancelled", "started", "started", "started", "limited"]


def test_batches_queue_for_the_throttle_and_can_expire_or_be_cancelled_there(fluxo, clock):
    policy = {"batch": {"size": 2, "within": "1m"}, "throttle": {"times": 1, "per": "1h"}}
    fluxo.apply(
        workflows={"flow": workflow()},
        triggers={
            "hook": webhook(subject="all", items="{Item}", expires_after="90m", cancel_on="stop", **policy),
            "stop": webhook(subject="all", routes=[]),
        },
    )
    fluxo.call([1, 2, 3, 4, 5])
    fluxo.work()
    later(fluxo, clock, hours=1)
    assert given(fluxo) == [[1, 2], [3, 4]]
    fluxo.call([6, 7, 8])
    later(fluxo, clock, seconds=30)
    later(fluxo, clock, minutes=31)
    call(fluxo, 0, slug="stop")
    later(fluxo, clock, hours=2)
    assert fluxo.verdicts(trigger="hook") == ["started"] * 4 + ["expired"] + ["cancelled"] * 3


def test_a_recheck_drops_single_events_from_a_batch(fluxo, clock):
    shop = Shop(
        fluxo,
        rich=rule(
            condition="{Contact.points} > 5",
            subject="everyone",
            recheck=True,
            batch={"within": "1h"},
            routes=[{"workflow": "flow", "parameter": "Data"}],
        ),
        sections={"workflows": {"flow": workflow()}},
    )
    for contact, points in (("a", 10), ("b", 20), ("c", 30), ("c", 0)):
        shop.set(contact, points=points)
    fluxo.work()
    later(fluxo, clock, hours=1)
    assert fluxo.verdicts() == ["started", "started", "filtered", "filtered"]
    assert [[item["changes"]["points"]["new"] for item in items] for items in given(fluxo)] == [[10, 20]]


@pytest.mark.once
def test_an_item_is_checked_on_arrival_as_a_list_of_one(fluxo, clock):
    order = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
    fluxo.apply(
        types={"Orders": {"type": "array", "items": order}},
        workflows={"flow": workflow(parameters={"Data": {"type": "Orders"}})},
        triggers={
            "hook": webhook(
                batch={"within": "1m"}, condition="{Data.n} != 0", **{"with": {"data_type": "form"}}
            )
        },
    )
    form = {"content_type": "application/x-www-form-urlencoded"}
    assert [fluxo.call(body, **form).status_code for body in (b"n=1", b"m=2", b"n=3")] == [200, 400, 200]
    later(fluxo, clock, minutes=1)
    assert given(fluxo) == [[{"n": 1}, {"n": 3}]]


@pytest.mark.once
@pytest.mark.parametrize(
    ("policy", "problem"),
    [
        ({"batch": {"size": 2}}, "Give either `within` or `schedule`"),
        ({"batch": {"size": 5001, "within": "1m"}}, "batch.size"),
        ({"batch": {"within": "1m"}, "debounce": "1m"}, "cannot go with a debounce"),
        ({"batch": {"within": "1m"}}, "its type Text is no list"),
        ({"throttle": {"times": 2}}, "throttle.per"),
    ],
)
def test_saving_refuses_a_policy_that_cannot_work(fluxo, policy, problem):
    with pytest.raises(CommandError, match=problem):
        fluxo.apply(
            workflows={"flow": workflow(parameters={"Data": {"type": "Text"}})},
            triggers={"hook": webhook(**policy)},
        )


@pytest.mark.once
def test_a_backtest_knows_both(fluxo, clock):
    fluxo.simple()
    call(fluxo, 1, 2, 3, 4)

    def summary(**changes):
        return fluxo.post("triggers/hook/backtest", {"changes": changes})["summary"]

    assert summary(throttle=TWO_A_MINUTE) == "Of 4 events, 2 would start at another time."
    clock.skip(hours=1)
    assert summary(throttle=TWO_A_MINUTE, expires_after="30s") == "Of 4 events, 2 fewer would start."
    assert (
        summary(batch={"size": 3, "within": "1m"})
        == "Of 4 events, 4 would be batched differently. That makes 2 runs instead of 4."
    )


@pytest.mark.once
def test_each_place_in_the_queue_is_told_the_time_at_which_it_then_starts(fluxo, clock):
    fluxo.simple(throttle=TWO_A_MINUTE)
    call(fluxo, 1)
    clock.skip(seconds=20)
    call(fluxo, 2, 3, 4, 5, 6)
    reasons = [event["reason"].partition("its turn")[2] for event in fluxo.events(verdict="held")]
    assert [reason.partition(",")[0] for reason in reasons] == ["", " behind 1", " behind 2", " behind 3"]
    for count, (seconds, time) in enumerate(
        ((40, "12:01"), (20, "12:01:20"), (40, "12:02"), (20, "12:02:20"))
    ):
        assert time in reasons[count]
        later(fluxo, clock, seconds=seconds)
        assert len(fluxo.runs()) == 3 + count
