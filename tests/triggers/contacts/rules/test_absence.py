"""Why not this contact?"""

import pytest

from tests.support.shop import Shop, daily, rule, tracked

RICH = "{Contact.points} >= 1000"
NOON = "Mon 04 Jan 2027 12:00:00"
TODAYS = "This rests on today's values, since contacts that do not match are only counted."


@pytest.mark.once
def test_the_changed_key_is_not_one_that_the_rule_watches(fluxo, clock):
    shop = Shop(fluxo, rich=rule(condition=RICH))
    shop.set("c1", city="Hue")
    assert shop.decided() == []
    assert shop.why("rich", "c1") == (
        f'Not started by the change of "c1" at {NOON}: only city changed, and the rule watches points.'
    )
    assert shop.why("rich", "c2") == 'The channel shop has no contact "c2".'


@pytest.mark.once
def test_an_unwatched_change_does_not_hide_the_run_before_it(fluxo):
    shop = Shop(fluxo, rich=rule(condition=RICH))
    shop.set("c1", points=1000)
    shop.set("c1", city="Hue")
    fluxo.work()
    assert shop.why("rich", "c1").startswith("Started run")


def test_the_target_differs(fluxo, clock):
    shop = Shop(fluxo, paid=tracked("paid"))
    shop.track("c1", "viewed", id="e1")
    fluxo.work()
    assert fluxo.get("triggers/paid/explain", event="e1")["summary"] == (
        f'Not started by the event of "c1" at {NOON}: the event was "viewed", and the rule is for "paid".'
    )


def test_the_rule_did_not_exist_yet_or_was_disabled_though_the_change_still_waited(fluxo, clock):
    shop = Shop(fluxo, off=rule(enabled=False))
    shop.set("c1", points=1000)
    clock.skip(minutes=1)
    shop.apply(rich=rule(), off=rule(enabled=True))
    assert shop.decided() == []
    assert (
        shop.why("rich", "c1") == f'Not started: the rule did not exist yet at the change of "c1" at {NOON}.'
    )
    assert f"the rule was disabled on {NOON} by" in shop.why("off", "c1")


def test_a_contact_that_an_import_changed_did_not_match(fluxo, clock):
    shop = Shop(fluxo, rich=rule(condition=RICH))
    shop.load("id,points\nc1,740\nc2,1000\n")
    assert shop.decided() == [("c2", "started")]
    assert shop.why("rich", "c1").endswith(
        f"changed it at {NOON}: {{Contact.points}} was 740, and the condition needs at least 1000. {TODAYS}"
    )
    clock.skip(minutes=1)
    shop.load("id,points\nc2,5\n")
    fluxo.work()
    assert "{Contact.points} was 5" in shop.why("rich", "c2")


def test_a_contact_did_not_match_in_the_last_pass(fluxo, clock):
    shop = Shop(fluxo, rich=daily({"audience": "news"}, condition=RICH))
    shop.load("id,points,audiences\npoor,740,news\nrich,1000,news\noutside,1000,\nrisen,1,news\n")
    assert shop.why("rich", "poor") == "The rule has not gone through its contacts yet."
    fluxo.post("triggers/rich/fire")
    assert shop.decided() == [("rich", "started")]
    clock.skip(minutes=1)
    shop.set("risen", points=1000)
    shop.set("late")
    assert shop.why("rich", "poor") == (
        f'"poor" did not match at {NOON}: {{Contact.points}} was 740, and the condition needs at least 1000. {TODAYS}'
    )
    assert "the contact is not in the audience news" in shop.why("rich", "outside")
    assert shop.why("rich", "risen") == f'"risen" did not match at {NOON}, but it would match now. {TODAYS}'
    assert shop.why("rich", "late") == f'"late" was not a contact yet at the last pass, {NOON}.'
    assert shop.why("rich", "rich").startswith("Started run")
    shop.set("rich", points=2)
    fluxo.post("triggers/rich/fire")
    fluxo.work()
    assert "{Contact.points} was 2" in shop.why("rich", "rich")
