import html

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.forms import forms_of
from tests.support.product import Product
from tests.support.shop import Shop, daily, rule, tracked
from triggers.contacts.models import Contact, DeadLetter, Import, Pending
from triggers.models import Trigger

pytestmark = pytest.mark.once
ROOT = "/admin/contacts"


def text(response):
    assert response.status_code == 200
    return html.unescape(response.content.decode())


def test_a_contacts_page_shows_changes_events_and_decisions(fluxo):
    shop = Shop(fluxo, rich=rule(condition="{Contact.points} >= 1000"), paid=tracked("paid"))
    shop.set("c1", points=740, name="<script>x</script>")
    shop.track("c1", "viewed")
    fluxo.work()
    viewer = fluxo.member("vera", "view")
    assert "740" in text(viewer.get(f"{ROOT}/contact/", {"q": "SCRIPT"}))
    assert "No contact fits" in text(viewer.get(f"{ROOT}/contact/", {"audience": "gold"}))
    response = viewer.get(f"{ROOT}/contact/{Contact.objects.get().pk}/", {"rule": "paid"})
    for expected in ("points: null → 740", 'Event "viewed"', "needs at least 1000", 'the rule is for "paid"'):
        assert expected in text(response)
    assert b"<script>x" not in response.content


def test_saving_a_contact_keeps_what_changed_while_the_page_was_open(fluxo):
    shop, operator = Shop(fluxo), fluxo.member("otto", "operate")
    new = {"id": "c1", "attributes": '{"a": 1, "b": 1, "c": 1}', "shown": "[{}, []]"}
    page = operator.post(f"{ROOT}/contact/add/", new)["Location"]
    shown = operator.get(page).context["form"]["shown"].value()
    shop.set("c1", b=2)
    shop.ok("PUT", "audiences/news/members/c1")
    assert "The attributes are not JSON" in text(operator.post(page, {"attributes": "{", "shown": shown}))
    operator.post(page, {"attributes": '{"a": 5, "b": 1}', "audiences": ["gold"], "shown": shown})
    assert shop.ok("GET", "contacts/c1") == {
        "id": "c1",
        "attributes": {"a": 5, "b": 2},
        "audiences": ["gold", "news"],
    }
    assert "b is 2 by now" in text(
        operator.post(page, {"attributes": '{"a": 1, "b": 3, "c": 1}', "shown": shown})
    )
    assert 'There is a contact "c1" already' in text(operator.post(f"{ROOT}/contact/add/", new))
    assert shop.contacts() == {"c1": {"a": 5, "b": 2}}
    operator.post(page, {"delete": ""})
    assert shop.contacts() == {}


def test_an_upload_is_previewed_before_it_is_written(fluxo):
    shop, operator = Shop(fluxo), fluxo.member("otto", "operate")
    file = SimpleUploadedFile("people.csv", b"id;joined\nc1;03/04/2027\n;2027-01-01\n")
    page = operator.post(f"{ROOT}/import/", {"channel": "shop", "file": file})["Location"]
    for answer, expected, contacts in (
        (None, "is ambiguous", {}),
        ({"date_order": "mdy"}, "2027-03-04", {}),
        ({"date_order": "dmy", "start": ""}, "2027-04-03", {}),  # not what was previewed
        ({"date_order": "dmy", "start": ""}, "1 created", {"c1": {"joined": "2027-04-03"}}),
    ):
        if answer:
            operator.post(page, answer)
        fluxo.work()
        assert expected in text(operator.get(page))
        assert shop.contacts() == contacts


def test_a_rules_events_and_held_runs_show_their_contact_and_are_found_by_it(fluxo):
    shop = Shop(fluxo, later=rule(delay="1h"), by_firm=rule(delay="1h", subject="{Contact.firm}"))
    shop.set("c/1", name="Émile", firm="Acme")
    shop.set("c2", name="Lek", firm="Acme")
    fluxo.work()
    viewer, link = fluxo.member("vera", "view"), f"{ROOT}/contact/?channel=shop&id=c%2F1"
    for page in ("/admin/triggers/event/", "/admin/triggers/hold/"):
        for words in ("c/1", "émile"):
            found = text(viewer.get(page, {"q": words}))
            assert (found.count(link), found.count("id=c2")) == (2, 0), (page, words)
    assert link in text(viewer.get(f"/admin/triggers/event/{fluxo.events(subject='c/1')[0]['key']}/change/"))
    assert "Contact c/1" in text(viewer.get(link, follow=True))
    shop.ok("DELETE", "contacts/c/1")
    assert "may have been deleted" in text(viewer.get(link))


def test_a_rule_is_tested_with_a_form(fluxo):
    rules = {
        "rich": rule(condition="{Contact.points} >= 1000 and {Item.changes.points.old} == 740"),
        "any": rule(),
        "paid": tracked("paid", condition='{Item.properties.total} > 50 and {Item.properties.shop} == "007"'),
        "joins": rule("audience_membership", {"audience": "gold"}),
        "nightly": daily(condition="{Contact.points} == 740"),
    }
    Shop(fluxo, **rules).set("c1", points=740)
    operator = fluxo.member("otto", "operate")
    for slug, typed, expected in (
        ("rich", {"item.points": "1,200"}, "Would start"),
        ("rich", {"item.points": "999"}, "needs at least 1000"),
        ("rich", {"item.points": "740"}, "is no change"),
        ("any", {"attribute": "city", "value": "Gent"}, "Would start"),
        ("paid", {"item.properties.total": "60", "item.properties.shop": "007"}, "Would start"),
        ("joins", {}, "Would start"),
        ("joins", {"change": "removed"}, 'the rule is for "added"'),
        ("nightly", {}, "Would start"),
        ("nightly", {"contact": "c9"}, 'has no contact "c9"'),
    ):
        forms = forms_of(operator, f"/admin/test/{Trigger.objects.get(slug=slug).pk}/")
        fields = {f"sample-{name}": value for name, value in ({"contact": "c1"} | typed).items()}
        assert expected in text(forms.press(operator, "Test the sample", **fields)), (slug, typed)
    assert fluxo.events() == []


def test_pages_keep_to_their_organization_and_role(fluxo):
    shop, other = Shop(fluxo, paid=tracked("paid")), Product(fluxo.folder, "other")
    other.apply()
    shop.load("id\nsecret-contact\n")
    shop.track("secret-contact", "paid")
    Pending.objects.update(item="{")
    fluxo.work()
    DeadLetter.objects.create(reason="For the operator", content={"message": "{"})
    letter = f"{ROOT}/deadletter/{DeadLetter.objects.exclude(organization=None).get().pk}/"
    own = [f"{ROOT}/contact/{Contact.objects.get().pk}/", f"{ROOT}/import/{Import.objects.get().pk}/", letter]
    stranger, viewer = other.member("sam", "manage"), fluxo.member("vera", "view")
    for page in own:
        statuses = [stranger.get(page), viewer.get(page), viewer.post(page, {"drop": "", "delete": ""})]
        assert [each.status_code for each in statuses] == [404, 200, 403]
    for name in ("contact", "audience", "import"):
        assert "Add a channel" in text(stranger.get(f"{ROOT}/{name}/"))
        assert "shop" in text(viewer.get(f"{ROOT}/{name}/"))
    assert "There are no dead letters" in text(stranger.get(f"{ROOT}/deadletter/"))
    assert "For the operator" not in text(viewer.get(f"{ROOT}/deadletter/"))

    fluxo.member("otto", "operate").post(letter, {"kind": "friend_track_event", "item": '{"event": "paid"}'})
    assert shop.decided() == [("secret-contact", "started")]
