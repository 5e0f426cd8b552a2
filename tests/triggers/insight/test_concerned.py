"""An explanation names all that an order or an event had to do with."""

import pytest
from django.db import connection

from fluxo.db import is_postgres
from tests.support.documents import webhook, workflow
from triggers import search
from triggers.insight.explain import all_triggers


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
    assert answer["summary"] == (
        f"Resumed run {run[-6:]} of flow, which succeeded. It started no run of its own: the trigger has no routes."
    )
    assert (answer["run"], answer["verdict"]) == (run, "no_route")
    assert fluxo.get("explain", event="paid-A-2")["summary"] == "Not started: the trigger has no routes."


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
