"""Answers, counts and messages that could be confidently wrong."""

import pytest

from fluxo.console.operations import page_of
from tests.support.documents import webhook, workflow
from tests.support.shop import Shop, daily, rule, tracked
from triggers.models import Event, Trigger

RICH = "{Contact.points} >= 1000"


def pressed(browser, row, button):
    response = browser.post(page_of(row).replace("/change/", f"/do/{button}/"), follow=True)
    return [str(message) for message in response.context["messages"]]


def test_an_id_that_never_came_is_told_apart_from_text_that_holds_it(fluxo):
    fluxo.apply(
        workflows={"flow": workflow(several_triggers=True)},
        triggers={"hook": webhook(), "off": webhook(enabled=False)},
    )
    fluxo.call({"order": "A-31"}, id="A-31")
    fluxo.call({}, "off", id="A-32")
    fluxo.call({})
    fluxo.work()

    never = fluxo.get("explain", event="A-3")
    assert never["summary"] == (
        'Nothing is on record: no trigger has had an event with the id "A-3". It never came, or was not stored. '
        "A call that got 503 while the database was down leaves no record."
    )
    assert (never["match"], never["verdict"], never["run"], never["triggers"]) == ("none", None, None, [])
    assert fluxo.get("triggers/off/explain", event="A-3")["match"] == "none"
    assert [fluxo.get("explain", **{name: "A-31"})["match"] for name in ("event", "q")] == ["exact"] * 2
    for route in ("explain", "triggers/hook/explain"):
        text = fluxo.get(route, q="A-3")
        assert text["match"] == "text" and text["summary"].removeprefix("hook: ").startswith(
            'Only text matches: no event has the id or subject "A-3", but the event "A-31" of hook holds it.'
        )
    refused = fluxo.get("explain", event="A-32")
    assert (refused["match"], refused["trigger"]) == ("text", "off") and "503" in refused["summary"]

    generated = fluxo.events()[-1]["id"]
    assert [fluxo.get("explain", q=text)["match"] for text in (generated, generated[-9:])] == [
        "exact",
        "none",
    ]
    assert [fluxo.api("GET", "explain", **query).status_code for query in ({}, {"q": "a", "event": "a"})] == [
        400
    ] * 2

    page = fluxo.member("vic", "view").get("/admin/explain/", {"about": "event", "text": "A-3"}).text
    assert page.index("It never came") < page.index("only hold this text") < page.index("A-31")


def test_each_rule_gives_its_own_reason_without_being_named(fluxo, clock):
    shop = Shop(
        fluxo, paid=tracked("paid", enabled=False), rich=rule(condition=RICH), monthly=daily(condition=RICH)
    )
    shop.load("id,points\nc1,740\n")
    shop.track("c1", "paid", id="e1")
    shop.ok("POST", "contacts/c1/events", {"type": "form_submitted", "form": "survey", "id": "e2"})
    fluxo.post("triggers/monthly/fire")
    fluxo.work()

    for question in ({"subject": "c1"}, {"q": "c1"}):
        reasons = {each["trigger"]: each["summary"] for each in fluxo.get("explain", **question)["triggers"]}
        assert "the rule was disabled on" in reasons.pop("paid")
        assert [(slug, "was 740" in reasons[slug]) for slug in sorted(reasons)] == [
            ("monthly", True),
            ("rich", True),
        ]
    assert fluxo.get("explain", event="e1")["summary"].startswith('paid: Not started by the event of "c1"')
    assert fluxo.get("explain", event="e2")["summary"].startswith(
        'It came for the contact "c1" of the channel shop'
    )
    lines = fluxo.command("explain", "acme", "--subject", "c1").splitlines()
    assert sorted(line.partition(":")[0] for line in lines if line[0] != " ") == ["monthly", "paid", "rich"]
    page = fluxo.member("vic", "view").get("/admin/explain/", {"text": "c1"}).text
    assert all(f"<h2>{slug}</h2>" in page for slug in ("monthly", "paid", "rich"))


@pytest.mark.once
def test_a_rule_is_judged_as_it_was_when_the_event_came(fluxo, clock):
    shop = Shop(fluxo, paid=tracked("paid"))
    shop.track("c1", "viewed", id="e1")
    fluxo.work()
    clock.skip(minutes=1)
    shop.apply(paid=tracked("viewed"))
    assert fluxo.get("explain", event="e1")["summary"].endswith('and the rule is for "paid".')


@pytest.mark.once
def test_a_held_run_is_followed_through_its_recheck_and_its_replay(fluxo, clock):
    shop = Shop(fluxo, paid=tracked("paid", condition=RICH, delay="1h", recheck=True, frequency="once"))
    shop.set("c1", points=1000)
    for id in ("first", "first", "second"):
        shop.track("c1", "paid", id=id)
    shop.set("c1", points=740)
    assert [verdict for _, verdict in shop.decided()] == ["held", "duplicate", "limited"]
    clock.skip(hours=2)
    assert shop.why("paid", "c1").endswith("It is due, and no worker has taken it yet.")
    fluxo.work()

    recheck = "Not started at its recheck: {Contact.points} was 740, and the condition needs at least 1000."
    assert fluxo.get("explain", subject="c1")["summary"] == (
        'Not started: it runs at most once for "c1", and a run was held at the time. '
        f'The held run of the event "first": {recheck}'
    )
    assert fluxo.get("explain", event="first")["summary"].endswith(
        f"was held at the time. That one: {recheck}"
    )

    shop.apply(paid=tracked("paid"))
    fluxo.post(f"events/{fluxo.events()[0]['key']}/replay")
    fluxo.work()
    story = fluxo.get("explain", event="first")["summary"]
    assert "which succeeded. This was a replay, asked for" in story and story.endswith(f"At first: {recheck}")


@pytest.mark.once
def test_a_deleted_contacts_held_run_and_replay_are_cancelled(fluxo, clock):
    shop = Shop(fluxo, paid=tracked("paid", delay="1h"))
    shop.track("c1", "paid")
    fluxo.work()
    shop.ok("DELETE", "contacts/c1")
    fluxo.post(f"events/{fluxo.events()[0]['key']}/replay")
    clock.skip(hours=2)
    fluxo.work()
    assert [each["reason"] for each in fluxo.events()] == ["Cancelled: the contact no longer exists."] * 2
    assert fluxo.runs() == []


@pytest.mark.once
def test_buttons_say_what_really_happened(fluxo, clock):
    timer = {
        "kind": "timer",
        "environment": "Production",
        "schedule": {"every": "1h"},
        "routes": [{"workflow": "flow"}],
    }
    paid = tracked("paid", condition=RICH, delay="1h", recheck=True)
    shop = Shop(fluxo, sections={"workflows": {"flow": workflow(active=False)}}, clock=timer, paid=paid)
    shop.set("c1", points=1000)
    shop.track("c1", "paid", id="e1")
    shop.set("c1", points=740)
    fluxo.work()
    operator, event = fluxo.member("olga", "operate"), Event.objects.get()

    [early] = pressed(operator, event, "start")
    assert early.startswith("Event e1: Not started at its recheck: {Contact.points} was 740")
    assert pressed(operator, event, "replay")[0].startswith(
        "Event e1: The replay has not started a run. Held until"
    )
    assert pressed(operator, Trigger.objects.get(slug="clock"), "start") == [
        "clock: Not started: the workflow flow is not active."
    ]


@pytest.mark.once
def test_runs_per_route_count_only_what_the_present_filters_decided(fluxo, clock):
    def split_at(limit):
        fluxo.simple(
            delay="1m", routes=[{"filter": f"{{Item}} > {limit}", "workflow": "flow"}, {"workflow": "flow"}]
        )

    split_at(1)
    fluxo.call(5)
    split_at(9)
    fluxo.call(5)
    clock.skip(hours=2)
    fluxo.work()
    page = fluxo.member("vic", "view").get(page_of(Trigger.objects.get()))
    assert [count for _, count in page.context["branches"]] == [0, 1]


@pytest.mark.once
def test_a_run_is_followed_to_its_failing_element_and_through_its_retry(fluxo, receiver):
    receiver.replies = [(200, b""), (404, b"")]
    call = {"name": "book", "action": "http", "with": {"url": receiver.url}}
    fluxo.simple({"name": "each", "for_each": "{Data}", "steps": [call]})
    fluxo.call([1, 2], id="a")
    fluxo.work()
    failed = fluxo.get("explain", event="a")
    assert failed["summary"].endswith("failed at step book, at index 1 of its loop: 127.0.0.1 answered 404.")
    fluxo.post(f"runs/{failed['run']}/retry")
    fluxo.work()
    assert fluxo.get("explain", event="a")["summary"].endswith(
        "which failed, was retried once, and then succeeded."
    )
