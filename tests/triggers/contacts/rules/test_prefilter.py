import pytest

from tests.support.shop import Shop, rule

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
