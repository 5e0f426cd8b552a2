from collections import Counter

import pytest
from django.db.models import Sum

from fluxo.work import jobs
from tests.support.documents import LOG_STEPS
from tests.support.shop import Shop, daily
from triggers.contacts.rules import scheduled
from triggers.models import Event, Tally

LUCKY = "{Contact.lucky} == 0"


def many(count):
    return "id,lucky,audiences\n" + "".join(
        f"c{n:04},{n % 100},{'news' * (n % 200 == 0)}\n" for n in range(count)
    )


def test_a_pass_stores_the_matches_and_counts_the_rest(fluxo, clock):
    shop = Shop(fluxo, all=daily(condition=LUCKY), news=daily({"audience": "news"}))
    shop.load(many(1100))
    clock.live(hours=1)
    fluxo.tick()
    assert shop.decided(trigger="all") == [(f"c{n:04}", "started") for n in range(0, 1100, 100)]
    assert shop.decided(trigger="news") == [(f"c{n:04}", "started") for n in range(0, 1100, 200)]
    (trigger_run,) = fluxo.trigger_runs(trigger="all")
    assert trigger_run["status"] == "succeeded"
    assert trigger_run["log"][-1]["message"] == "Contacts checked: 1,100; matched: 11."
    assert Tally.objects.filter(verdict="filtered").aggregate(n=Sum("count")) == {"n": 1089}


@pytest.mark.parametrize("fault", [jobs.LeaseLost, RuntimeError])
def test_a_pass_that_is_cut_short_goes_on_where_it_was(fluxo, clock, monkeypatch, fault):
    shop = Shop(fluxo, all=daily(condition=LUCKY))
    shop.load(many(600))
    fire, calls = scheduled.fire, []

    def second_batch_fails(firings):
        fire(firings)
        calls.append(firings)
        if len(calls) == 2:
            raise fault

    monkeypatch.setattr(scheduled, "fire", second_batch_fails)
    key = fluxo.post("triggers/all/fire")["key"]
    assert len(shop.decided()) == 5
    if fault is RuntimeError:
        fluxo.post(f"trigger-runs/{key}/retry")
    clock.skip(seconds=30)
    assert shop.decided() == [(f"c{n:04}", "started") for n in range(0, 600, 100)]
    assert fluxo.get(f"trigger-runs/{key}")["log"][-1]["message"] == "Contacts checked: 600; matched: 6."


@pytest.mark.once
def test_a_birthday_is_in_the_rules_zone(fluxo, clock):
    birthday = daily(condition="is_anniversary({Contact.born})", timezone="Pacific/Kiritimati")
    shop = Shop(fluxo, birthday=birthday)
    shop.load("id,born\nfourth,1990-01-04\nfifth,1990-01-05\n")
    clock.live(hours=12)  # 23:00 on the 4th in UTC
    fluxo.tick()
    assert shop.decided() == [("fifth", "started")]


@pytest.mark.once
def test_a_pass_waits_while_evaluation_is_off_and_stops_for_a_disabled_rule(fluxo, clock, settings):
    shop = Shop(fluxo, kept=daily(), disabled=daily(), aborted=daily())
    shop.set("c1")
    settings.ENABLE_TRIGGER_EVALUATION = False
    clock.live(hours=1)
    fluxo.tick()
    assert shop.decided() == []
    fluxo.post("triggers/disabled/disable")
    fluxo.post(f"trigger-runs/{fluxo.trigger_runs(trigger='aborted')[0]['key']}/abort")
    settings.ENABLE_TRIGGER_EVALUATION = True
    clock.skip(seconds=5)
    fluxo.work()
    assert [event["trigger"] for event in fluxo.events()] == ["kept"]
    assert fluxo.trigger_runs(trigger="disabled")[0]["status"] == "aborted"


@pytest.mark.once
def test_a_time_that_passed_while_fluxo_was_down_follows_catch_up(fluxo, clock):
    shop = Shop(fluxo, skips=daily(), late=daily({"catch_up": "latest"}))
    shop.set("c1")
    fluxo.tick()
    clock.skip(hours=2)
    fluxo.tick()
    assert shop.decided(trigger="skips") == [(None, "missed")]
    assert shop.decided(trigger="late") == [("c1", "started")]


@pytest.mark.once
def test_a_split_is_even_and_stable(fluxo):
    routes = [{"filter": 'bucket({Contact.id}, "text") < 50', "steps": LOG_STEPS}, {"steps": LOG_STEPS}]
    shop = Shop(fluxo, split=daily(routes=routes))
    shop.load(many(200))
    for _ in range(2):
        fluxo.post("triggers/split/fire")
    fluxo.work("scheduled_trigger_fire")
    branches = Counter(Event.objects.values_list("subject", "route"))
    assert set(branches.values()) == {2}
    assert all(80 <= size <= 120 for size in Counter(route for _, route in branches).values())
