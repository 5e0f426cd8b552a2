import pytest
from django.core.cache import caches
from django.core.management import CommandError
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from fluxo.core.definitions import cache
from tests.support import servers
from tests.support.documents import LOG_STEPS
from tests.support.product import at_once
from tests.support.shop import Shop, rule, step, tracked
from triggers.contacts import events
from triggers.contacts.rules.evaluation import PendingEvents

RICH = "{Contact.points} >= 1000"


def test_changes_are_decided_in_order_each_against_its_own_values(fluxo):
    shop = Shop(fluxo, rich=rule(condition=RICH))
    for points in (740, 1200, 1200, 1200.0, 10):
        shop.set("c1", points=points)
    assert shop.decided() == [("c1", "filtered"), ("c1", "started"), ("c1", "filtered")]
    assert fluxo.events()[1]["item"] == {"changes": {"points": {"old": 740, "new": 1200}}}


@pytest.mark.once
@pytest.mark.parametrize(
    ("definition", "fired_by"),
    [
        (rule(on={"keys": ["City"]}, condition=RICH), ["city"]),
        (rule(condition="{contact.Points} > 0"), ["points"]),
        (rule(routes=[{"filter": "{Item.changes.city.new} != null", "steps": LOG_STEPS}]), ["city"]),
        (
            rule(condition=RICH, routes=[{"parameters": {"N": "{Contact.city}"}, "steps": LOG_STEPS}]),
            ["points"],
        ),
        (rule(condition='"gold" in {Contact.audiences}'), ["points", "city"]),
        (rule(condition=f"{RICH} or length({{Item.changes}}) > 0"), ["points", "city"]),
    ],
)
def test_a_rule_is_skipped_unless_it_watches_a_changed_key(fluxo, definition, fired_by):
    shop = Shop(fluxo, watcher=definition)
    shop.set("c1", points=1)
    shop.set("c1", city="Hue")
    fluxo.work()
    assert [name for event in fluxo.events() for name in event["item"]["changes"]] == fired_by


def test_each_source_has_its_queue_and_fires_only_rules_for_its_target(fluxo):
    shop = Shop(
        fluxo,
        changed=rule(),
        joined=rule("audience_membership", {"audience": "gold"}),
        left=rule("audience_membership", {"audience": "gold", "change": "removed"}),
        followed=tracked("follow"),
        surveyed=rule("form_submitted", {"form": "survey"}),
        clicked=rule("campaign_click", {"campaign": "spring"}),
    )
    shop.load("id,points\nimported,5\n")
    shop.set("live", points=5)
    for method, audience in (("PUT", "gold"), ("PUT", "gold"), ("PUT", "news"), ("DELETE", "gold")):
        shop.ok(method, f"audiences/{audience}/members/live")
    shop.track("live", "unfollow")
    shop.track("live", "follow")
    for form in ("other", "survey"):
        shop.ok("POST", "contacts/live/events", {"type": "form_submitted", "form": form, "answers": {"a": 1}})
    shop.ok("POST", "contacts/live/events", {"type": "campaign_click", "campaign": "spring"})

    for queue, expected in {
        "attribute_change_realtime": [("changed", "live")],
        "audience_membership_trigger": [("joined", "live"), ("left", "live")],
        "friend_track_event_trigger": [("followed", "live")],
        "form_submitted_trigger": [("surveyed", "live")],
        "campaign_click_trigger": [("clicked", "live")],
        "attribute_change": [("changed", "imported")],
    }.items():
        before = len(fluxo.events())
        fluxo.work(queue)
        assert [(event["trigger"], event["subject"]) for event in fluxo.events()[before:]] == expected


def test_an_event_id_counts_once_for_each_contact(fluxo):
    shop = Shop(fluxo, paid=tracked("paid"))
    for contact in ("c1", "c1", "c2"):
        shop.track(contact, "paid", id="1", properties={"note": "a\0b"})
    assert shop.decided() == [("c1", "started"), ("c1", "duplicate"), ("c2", "started")]
    assert fluxo.events()[0]["item"]["properties"] == {"note": "a\0b"}


def test_an_event_commits_with_the_transaction_that_made_it(fluxo):
    shop = Shop(fluxo, any_form=rule("form_submitted"))
    for contact, kept in (("lost", False), ("kept", True)):
        with transaction.atomic():
            events.form_submitted(fluxo.organization.pk, "shop", contact, "survey", {}, None)
            transaction.set_rollback(not kept)
    assert shop.decided() == [("kept", "started")]
    assert list(shop.contacts()) == ["kept"]


def test_a_hundred_simultaneous_events_give_one_run_also_after_redis_is_emptied(fluxo):
    shop = Shop(fluxo, welcome=tracked("follow", frequency="once"))
    assert fluxo.token

    def follow_and_work(n):
        for _ in range(10):
            shop.track("c1", "follow")
        type(fluxo)(fluxo.folder).work("friend_track_event_trigger")

    at_once(10, follow_and_work)
    assert sorted(shop.decided()) == [("c1", "limited")] * 99 + [("c1", "started")]
    if servers.SCALED:
        servers.shared_redis().client.flushall()
    cache.forget()
    shop.track("c1", "follow")
    assert shop.decided()[-1] == ("c1", "limited")
    assert len(fluxo.runs()) == 1


@pytest.mark.scaled
def test_a_worker_leaves_a_contact_whose_earlier_change_another_has_in_hand(fluxo):
    shop = Shop(fluxo, changed=rule())
    for contact, points in (("c1", 1), ("c1", 2), ("c2", 1)):
        shop.set(contact, points=points)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT id FROM contacts_pending ORDER BY id LIMIT 1 FOR UPDATE")
        at_once(1, lambda _: PendingEvents("attribute_change_realtime").run())
    assert [(event["subject"], event["verdict"]) for event in fluxo.events()] == [("c2", "started")]
    fluxo.work()
    assert [event["item"]["changes"]["points"]["new"] for event in fluxo.events(subject="c1")] == [1, 2]


def test_two_rules_that_feed_each_other_stop_and_a_held_run_keeps_its_depth(fluxo, clock):
    def bumps(watched, other, **more):
        bump = step("set_attributes", attributes={other: f"{{= {{Contact.{watched}}} + 1}}"})
        return rule(on={"keys": [watched]}, steps=[bump], **more)

    shop = Shop(fluxo, ping=bumps("a", "b"), pong=bumps("b", "a", delay="1m"))
    shop.set("c1", a=1)
    for _ in range(4):
        fluxo.work()
        clock.skip(minutes=1)
    assert fluxo.verdicts() == ["started"] * 5 + ["too_deep"]
    assert shop.why("pong", "c1").endswith("more than 5 deep: ping → pong → ping → pong → ping → pong.")
    assert shop.contacts() == {"c1": {"a": 5, "b": 6}}


def test_a_recheck_sees_the_contact_as_it_is_when_the_run_is_due(fluxo, clock):
    shop = Shop(fluxo, rich=rule(condition=RICH, delay="10m", recheck=True, frequency="once"))
    for contact in ("stays", "drops", "leaves"):
        shop.set(contact, points=1000)
    assert [verdict for _, verdict in shop.decided()] == ["held"] * 3
    shop.set("drops", points=1)
    shop.ok("DELETE", "contacts/leaves")
    clock.skip(minutes=10)
    assert shop.decided()[:3] == [("stays", "started"), ("drops", "filtered"), ("leaves", "cancelled")]
    shop.set("drops", points=2000)
    assert shop.decided()[-1] == ("drops", "held")


def test_a_checkout_cancels_only_the_reminder_that_came_before_it(fluxo, clock):
    shop = Shop(fluxo, cart=tracked("cart", delay="1h", cancel_on="paid"), paid=tracked("paid", routes=[]))
    for contact, event in (("c1", "cart"), ("c2", "cart"), ("c1", "paid"), ("c1", "cart")):
        shop.track(contact, event)
    fluxo.work()
    clock.skip(hours=1)
    assert shop.decided(trigger="cart") == [("c1", "cancelled"), ("c2", "started"), ("c1", "started")]
    assert "of paid" in fluxo.events(verdict="cancelled")[0]["reason"]


def _rule_queries(fluxo):
    with CaptureQueriesContext(connection) as queries:
        PendingEvents("friend_track_event_trigger").run()  # on this thread, whose queries are captured
    return sum("triggers_" in query["sql"] for query in queries)


def test_the_gate_spares_a_flood_without_rules_all_rule_queries(fluxo, settings):
    shop = Shop(fluxo, changed=rule(), off=tracked("view", enabled=False))
    counts = []
    for cached in (True, True, False, False):
        settings.ENABLE_TRIGGER_SOURCE_TYPE_CACHE = cached
        shop.track("c1", "view")
        counts.append(_rule_queries(fluxo))
    assert counts[1:] == [0, 1, 1]
    settings.ENABLE_TRIGGER_SOURCE_TYPE_CACHE = True
    fluxo.post("triggers/off/enable")
    shop.track("c1", "view")
    assert shop.decided() == [("c1", "started")]


@pytest.mark.scaled
def test_a_new_process_finds_the_gate_in_redis(fluxo):
    shop = Shop(fluxo, changed=rule())
    counts = []
    for forget in (caches["fast"].clear, lambda: None):
        forget()
        cache.forget()
        shop.track("c1", "view")
        counts.append(_rule_queries(fluxo))
    assert counts == [2, 0]


def test_changes_wait_while_evaluation_is_off(fluxo, settings):
    shop = Shop(fluxo, changed=rule())
    settings.ENABLE_TRIGGER_EVALUATION = False
    shop.set("c1", points=1)
    assert shop.decided() == []
    assert shop.why("changed", "c1").endswith(
        "attribute_change_realtime, and ENABLE_TRIGGER_EVALUATION is off."
    )
    scraped = fluxo.member("anyone").get("/metrics", headers={"Authorization": f"Bearer {fluxo.token}"})
    assert b'fluxo_backlog{queue="attribute_change_realtime"} 1.0' in scraped.content
    settings.ENABLE_TRIGGER_EVALUATION = True
    assert shop.decided() == [("c1", "started")]


@pytest.mark.once
def test_an_event_that_cannot_be_decided_gets_an_error_and_blocks_no_other(fluxo, monkeypatch):
    shop = Shop(fluxo, seen=tracked("view"))
    shop.track("odd", "view", id="odd")
    shop.track("fine", "view")
    stage = "triggers.pipeline.policies.test_condition"
    monkeypatch.setattr(stage, lambda decision, *_: 1 / 0 if decision.case.subject == "odd" else None)
    assert shop.decided() == [("odd", "error"), ("fine", "started")]
    assert fluxo.get("dead-letters")["results"] == []


@pytest.mark.once
@pytest.mark.parametrize(
    ("definition", "message"),
    [
        (rule(on={"channel": "shops"}), 'no channel "shops". The nearest is "shop"'),
        (rule("audience_membership", {"audience": "golf"}), 'no audience "golf"'),
        (rule("campaign_click", {"campaign": "fall"}), 'no campaign "fall"'),
        (rule(environment="Test"), 'The channel "shop" is in Production, not Test'),
        (rule(steps=[step("add_to_audience", audience="golf")]), 'no audience "golf"'),
        (rule(steps=[step("set_attributes", attributes={"ID": 1})]), "No attribute can be named id"),
    ],
)
def test_a_rule_that_names_what_is_not_there_is_refused(fluxo, definition, message):
    with pytest.raises(CommandError, match=message):
        Shop(fluxo, sections={"environments": {"Test": {}}}, wrong=definition)


@pytest.mark.once
def test_test_lays_the_change_over_the_contact_and_writes_nothing(fluxo):
    shop = Shop(fluxo)
    shop.set("c1", points=1, city="Hue")
    shop.apply(rich=rule(condition=f'{RICH} and {{Contact.city}} == "Hue"'))
    item = {"changes": {"points": {"old": 1, "new": 1000}}}
    assert fluxo.post("triggers/rich/test", {"item": item, "contact": "c1"})["verdict"] == "started"
    assert fluxo.post("triggers/rich/test", {"item": item})["verdict"] == "filtered"
    assert shop.decided() == []
