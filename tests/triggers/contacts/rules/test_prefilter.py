import pytest
from django.db.models import Sum

from tests.support.product import at_once
from tests.support.shop import Shop, rule
from triggers.contacts import changes
from triggers.contacts.models import Pending
from triggers.contacts.rules import early
from triggers.models import Tally

CONDITIONS = (
    "{Contact.tier} == 1 and {Contact.points} >= 10",
    "{Contact.points} >= 10 and ({Contact.TIER} == true or {Contact.city} == null)",
    '{Item.changes.city.new} == "Gent" and not {Contact.tier} == 2',
    'text({Contact.tier}) == "1"',
    "{Contact.points} > length({Contact.city}) and {Contact.tier}",
)
VALUES = [
    {"tier": tier, "points": points} | ({"city": city} if city else {})
    for tier in (1, True, "1", 2)
    for points in (5, 10, "many")
    for city in ("Gent", None)
]


@pytest.mark.once
def test_an_import_starts_and_fails_for_the_same_contacts_as_single_changes_do(fluxo):
    keys = {"keys": ["points"]}
    shop = Shop(fluxo, **{f"rule-{n}": rule(on=keys, condition=each) for n, each in enumerate(CONDITIONS)})

    def decided():
        fluxo.work()
        events = [event for verdict in ("started", "error") for event in fluxo.events(verdict=verdict)]
        return [(event["subject"], event["trigger"], event["verdict"]) for event in events]

    for number, values in enumerate(VALUES):
        shop.set(f"c{number}", **values)
    singly, exported = decided(), shop.export(format="xlsx")
    assert {verdict for *_, verdict in singly} == {"started", "error"}
    for number in range(len(VALUES)):
        shop.ok("DELETE", f"contacts/c{number}")
    shop.load(exported)
    assert sorted(decided()) == sorted(singly * 2)


@pytest.mark.parametrize(("seconds", "queued"), [(60, 2), (-1, 4)], ids=["in time", "out of time"])
def test_each_imported_change_counts_once_for_each_rule(fluxo, monkeypatch, seconds, queued):
    monkeypatch.setattr(early, "_MAX_SECONDS", seconds)
    shop = Shop(
        fluxo, rich=rule(condition="{Contact.points} > 9"), local=rule(condition='{Contact.city} == "Gent"')
    )
    shop.load("id,points,city,note\na,10,Luik,\nb,1,Gent,\nc,1,Luik,\nd,1,,\ne,,,x\n")
    assert Pending.objects.count() == queued
    assert sorted(shop.decided()) == [("a", "started"), ("b", "started")]
    filtered = Tally.objects.filter(verdict="filtered").values_list("trigger__slug").annotate(Sum("count"))
    assert dict(filtered) == {"rich": 3, "local": 2}


@pytest.mark.scaled
def test_a_rule_that_is_saved_just_before_a_batch_commits_sees_its_changes(fluxo, monkeypatch):
    shop, write = Shop(fluxo), changes.write

    def overtaken(*arguments):
        at_once(1, lambda _: shop.apply(changed=rule()))
        return write(*arguments)

    monkeypatch.setattr(changes, "write", overtaken)
    shop.load("id,points\na,1\n")
    assert shop.decided() == [("a", "started")]
