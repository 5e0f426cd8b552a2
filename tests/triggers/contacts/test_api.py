import pytest
from django.test import Client

from fluxo.work import periodic
from tests.support.documents import webhook, workflow
from tests.support.product import Product
from tests.support.shop import Shop, rule, step


def test_patch_merges_and_null_removes(fluxo):
    shop = Shop(fluxo)
    shop.set("A/007", firstName="Mali", vip=1, big=12345678901234567890123)
    shop.set("A/007", FIRSTNAME="Lek", vip=True)
    shop.set("A/007", firstName=None, never_set=None)
    assert shop.ok("GET", "contacts/A/007") == {
        "id": "A/007",
        "attributes": {"vip": True, "big": 12345678901234567890123},
        "audiences": [],
    }
    assert [each["item"]["changes"] for each in shop.ok("GET", "contacts/A/007/events")["results"][:2]] == [
        {"firstName": {"old": "Lek", "new": None}},
        {"firstName": {"old": "Mali", "new": "Lek"}, "vip": {"old": 1, "new": True}},
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"attributes": {"Audiences": []}}, "No attribute can be named audiences."),
        ({"attributes": {"note": {"deep": ["a\0"]}}}, "cannot hold a NUL"),
        ({"attributes": {"points": "many"}}, '"many" is not a whole number.'),
        ({"attributes": {"joined": "03/04/2027"}}, "is not a date"),
        (b'{"attributes": {"n": 1e400000}}', "past the limit of 1,000"),
        ({"attributes": {"note": "x" * 300_000}}, "256 KB"),
        ({"points": 1}, "There is no such field"),
    ],
    ids=range(7),
)
def test_a_bad_change_is_refused_and_creates_nothing(fluxo, body, message):
    shop = Shop(fluxo, {"attributes": {"points": "Integer", "joined": "Date"}})
    response = shop.api("PATCH", "contacts/c1", body)
    assert response.status_code == 400
    assert message in response.json()["errors"][0]["message"]
    assert shop.contacts() == {}


def test_members_are_listed_in_pages_and_deleting_a_contact_fires_nothing(fluxo):
    shop = Shop(fluxo, left=rule("audience_membership", {"audience": "gold", "change": "removed"}))
    shop.set("outside")
    for contact in "abc":
        assert shop.ok("PUT", f"audiences/gold/members/{contact}")["audiences"] == ["gold"]
    first = shop.ok("GET", "contacts", audience="gold", limit=2)
    rest = Client().get(first["next"], headers={"Authorization": f"Bearer {fluxo.token}"}).json()
    assert [each["id"] for each in first["results"] + rest["results"]] == ["c", "b", "a"]
    shop.ok("DELETE", "contacts/a")
    assert shop.api("GET", "contacts/a").status_code == 404
    assert shop.set("a")["audiences"] == []
    assert shop.api("PUT", "audiences/golf/members/a").status_code == 404
    assert shop.decided() == []


@pytest.mark.once
def test_channels_audiences_and_campaigns_are_saved_as_the_file_saves_them(fluxo):
    shop = Shop(fluxo, joined=rule("audience_membership", {"audience": "gold"}))
    shop.ok("PUT", "audiences/silver")
    shop.ok("DELETE", "audiences/news")
    shop.ok("PUT", "campaigns/fall", {"url": "https://shop.example.com/fall"})
    channel = shop.ok("DELETE", "campaigns/spring")
    assert (channel["audiences"], list(channel["campaigns"])) == (["gold", "silver"], ["fall"])
    assert fluxo.api("PUT", "channels/copy", channel).status_code == 200
    assert [each["slug"] for each in fluxo.get("channels")["results"]] == ["copy", "shop"]
    assert "silver" in fluxo.command("export", "acme")
    assert shop.api("DELETE", "audiences/gold").status_code == 400  # a rule needs it
    assert shop.api("PUT", "campaigns/bad", {"url": "javascript:alert(1)"}).status_code == 400
    assert fluxo.api("DELETE", "channels/copy").status_code == 204


@pytest.mark.once
def test_contacts_stay_within_their_organization_and_channel(fluxo):
    shop, other = Shop(fluxo), Shop(Product(fluxo.folder, "other"), changed=rule())
    shop.ok("PUT", "audiences/gold/members/c1")
    shop.set("c1", points=1)
    assert other.api("GET", "contacts/c1").status_code == 404
    assert other.decided() == []
    assert b"c1" not in b"".join(other.api("GET", "export", audience="gold").streaming_content)
    viewer = fluxo.command("token", "acme", "--role", "view").strip()
    assert shop.api("PATCH", "contacts/c1", {}, token=viewer).status_code == 403


def test_steps_change_the_runs_contact_or_the_one_that_they_name(fluxo):
    whom = {"channel": "shop", "contact": "{Data.customer}"}
    flow = workflow(
        step("set_attributes", "set", attributes={"points": "{Data.points}"}, **whom),
        step("add_to_audience", "add", audience="news", **whom),
    )
    promote = [step("add_to_audience", "add", audience="gold"), step("remove_from_audience", audience="news")]
    shop = Shop(
        fluxo,
        {"attributes": {"points": "Integer"}},
        {"workflows": {"flow": flow}},
        hook=webhook(),
        promote=rule(condition="{Contact.points} > 9", steps=promote),
    )
    fluxo.call({"customer": "c1", "points": "12"})
    fluxo.call({"points": 1})
    fluxo.work()
    assert shop.ok("GET", "contacts/c1") == {"id": "c1", "attributes": {"points": 12}, "audiences": ["gold"]}
    assert fluxo.runs(status="failed")[0]["error"]["message"] == "The contact {Data.customer} came out empty."


def test_pruning_removes_old_history_and_keeps_the_contact(fluxo, clock):
    shop = Shop(fluxo)
    shop.load("id,points\nc1,1\n")
    clock.skip(days=31)
    shop.set("c1", points=2)
    periodic.prune.run()
    assert [
        each["item"]["changes"]["points"]["new"] for each in shop.ok("GET", "contacts/c1/events")["results"]
    ] == [2]
    assert shop.ok("GET", "imports")["results"] == []
