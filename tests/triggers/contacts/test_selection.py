import csv
import io

from tests.support.shop import Shop

CONTACTS = {
    "a": {"First Name": "Émile", "points": 1200, "joined": "2027-03-28T06:00", "vip": True},
    "b": {"first_name": "E\u0301mile-Jean", "points": 90.5, "joined": "2026-01-02", "note": '50% "off" [a*]'},
    "Ωc": {"first_name": "Lek", "points": "many", "note": "", "vip": False},
}


def where(*filters):
    return dict(zip(("attribute", "operator", "value"), map(list, zip(*filters, strict=True)), strict=True))


def test_contacts_are_found_counted_and_exported_by_text_and_by_attribute(fluxo):
    shop = Shop(fluxo)
    for contact, attributes in CONTACTS.items():
        shop.set(contact, **attributes)
    shop.ok("PUT", "audiences/gold/members/b")
    for query, expected in (
        ({"q": "émile"}, "a b"),
        ({"q": "ÉMILE", "audience": "gold"}, "b"),
        ({"q": "ωC"}, "Ωc"),
        ({"q": '% "OFF" [a*'}, "b"),
        ({"q": "points"}, ""),
        ({"q": "l.k"}, ""),
        ({"q": "l?k\\\0"}, ""),
        (where(("first name", "is", "émile")), "a"),
        (where(("FIRST_NAME", "contains", "mile")), "a b"),
        (where(("first_name", "is_not", "lek")), "a b"),
        (where(("points", "is", "90.50")), "b"),
        (where(("points", "at_least", "100")), "a"),
        (where(("points", "at_least", "90.5"), ("points", "at_most", "1000")), "b"),
        (where(("joined", "at_most", "2027-03-28"), ("joined", "at_least", "2026-06-01")), "a"),
        (where(("vip", "is", "false")), "Ωc"),
        (where(("note", "is_set", "")), "b"),
        (where(("note", "is_empty", "")), "a Ωc"),
    ):
        ids = expected.split()
        assert sorted(each["id"] for each in shop.ok("GET", "contacts", **query)["results"]) == ids, query
        assert shop.ok("GET", "count", **query) == {"count": len(ids)}, query
        exported = shop.export(**query).decode("utf-8-sig")
        assert sorted(row["id"] for row in csv.DictReader(io.StringIO(exported))) == ids, query
    for query, message in (
        (where(("x", "like", "1")), "operator"),
        ({"value": "1"}, "Name the attribute"),
    ):
        response = shop.api("GET", "contacts", **query)
        assert response.status_code == 400
        assert message in response.content.decode()
