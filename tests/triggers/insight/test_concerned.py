"""An explanation names all that an order or an event had to do with."""

import pytest
from django.db import connection

from fluxo.db import is_postgres
from tests.support.documents import webhook, workflow
from tests.support.polled_api import PolledApi
from triggers import search
from triggers.insight.explain import all_triggers
from triggers.models import Event

NO_ROUTES = "Not started: the trigger has no routes."


def matches(fluxo, text):
    return [(each["trigger"], each["match"]) for each in fluxo.get("explain", q=text)["triggers"]]


def test_a_text_finds_every_trigger_that_had_it(fluxo, monkeypatch):
    triggers = {slug: webhook() for slug in ("orders", "payments", "other")} | {"off": webhook(enabled=False)}
    fluxo.apply(workflows={"flow": workflow(several_triggers=True)}, triggers=triggers)
    fluxo.call({"buyer": "Zoe"}, "orders", id="A-1")
    fluxo.call({"order": "A-1", "buyer": "Zoe"}, "off")
    fluxo.call({"order": "B-2"}, "other")
    for _ in range(12):  # more than a page
        fluxo.call({"order": "A-1", "buyer": "Zoe"}, "payments")

    assert matches(fluxo, "Zoe") == [("payments", "text"), ("orders", "text"), ("off", "text")]
    assert matches(fluxo, "A-1") == [("orders", "exact"), ("payments", "text"), ("off", "text")]
    printed = fluxo.command("explain", "acme", "--text", "A-1")
    assert "payments: Only text matches: no event of this trigger has" in printed and "newest" not in printed
    monkeypatch.setattr(all_triggers, "_SEARCHED_BESIDE_EXACT", 5)
    assert fluxo.get("explain", q="A-1")["note"] == "Only the newest 5 events were searched for it as text."


def test_an_event_that_resumed_a_run_tells_of_that_run(fluxo):
    wait = {"name": "paid", "action": "wait_for", "with": {"trigger": "payments", "subject": "{Data.id}"}}
    triggers = {"hook": webhook(), "payments": webhook(subject="{Item.order}", routes=[])}
    fluxo.apply(workflows={"flow": workflow(wait)}, triggers=triggers)
    fluxo.call({"id": "A-1"})
    for order in ("A-1", "A-2"):
        fluxo.call({"order": order}, "payments", id=f"paid-{order}")
    fluxo.work()

    run, answer = fluxo.runs()[0]["key"], fluxo.get("explain", event="paid-A-1")
    resumed = f"Resumed run {run[-6:]} of flow, which succeeded. It started no run of its own: "
    why = "this trigger's events are for `wait_for`, and resume the runs that wait for them."
    assert answer["summary"] == resumed + why
    assert fluxo.call({"order": "A-3"}, "payments").json()["reason"] == f"No new run: {why}"
    assert (answer["run"], answer["verdict"]) == (run, "no_route")
    assert fluxo.get("explain", event="paid-A-2")["summary"].endswith("on record has taken this one.")

    Event.objects.filter(verdict="no_route").update(reason=NO_ROUTES)  # as it used to be stored
    assert fluxo.get("explain", event="paid-A-1")["summary"] == f"{resumed}the trigger has no routes."
    assert fluxo.get("explain", event="paid-A-2")["summary"] == NO_ROUTES


def test_a_trigger_that_nothing_waits_for_just_has_no_routes(fluxo):
    fluxo.simple(routes=[])
    assert fluxo.call({}).json()["reason"] == NO_ROUTES


def test_a_duplicate_tells_how_the_first_run_ended(fluxo):
    fluxo.simple()
    fluxo.call({"n": 1}, id="A-1")
    fluxo.work()
    for n, end in [(1, "."), (2, ". Its data differs from the first one's.")]:
        fluxo.call({"n": n}, id="A-1")
        summary = fluxo.get("explain", event="A-1")["summary"]
        assert summary.endswith(f"started run {fluxo.runs()[0]['key'][-6:]}{end} That run succeeded.")


def test_a_version_that_started_nothing_tells_of_the_last_one_that_did(fluxo, receiver):
    api = PolledApi(fluxo).apply(
        receiver.url, version="{Item.v}", start="all", trigger={"condition": "{Item.v} == 1"}
    )
    for items in ([("a", 1), ("a@b", 1)], [("a", 2), ("c", 2)]):
        receiver.default = 200, [{"id": id, "v": v} for id, v in items]
        api.fired()
    fluxo.work()
    run = fluxo.events(id="a@1")[0]["run"][-6:]
    for asked in ("a", "a@2"):
        summary = fluxo.get("explain", event=asked)["summary"]
        assert summary.startswith("Not started") and summary.endswith(", which succeeded.")
        assert 'An earlier version, "a@1": ' in summary and run in summary
    assert "earlier" not in fluxo.get("explain", event="c")["summary"]


@pytest.mark.parametrize("item", ["A-1", "zoe@example.com", "x" * 300], ids=len)
def test_the_versions_of_an_item_are_found_by_index(fluxo, item):
    fluxo.simple(**{"with": {"event_id": "{Item}"}})
    for event_id in (f"{item}@1", f"{item}@2", f"{item}0@1", item):
        fluxo.call(event_id)
    versions = search.versions_of(item, [search.Trigger.objects.get().pk])
    assert sorted(versions.values_list("event_id", flat=True)) == [f"{item}@1", f"{item}@2"]
    if is_postgres():
        connection.cursor().execute("SET enable_seqscan = off")  # which is best for four rows
    plan = versions.explain()
    if is_postgres():
        connection.cursor().execute("RESET enable_seqscan")
    assert "event_by_stem" in plan
