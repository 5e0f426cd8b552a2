import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from fluxo.work import periodic
from tests.support.documents import webhook, workflow

NOTE = "needle-" + "x" * 400
ORDER = {"id": "A-1", "total": 9.5, "customer": {"name": "Zoë", "note": NOTE}}


def log(message):
    return {"name": "note", "action": "log", "with": {"message": message}}


def copies(text):
    """Count how often the database holds this text."""
    with connection.cursor() as cursor:
        tables = connection.introspection.table_names(cursor)
        return sum(str(cursor.execute(f"SELECT * FROM {table}").fetchall()).count(text) for table in tables)


@pytest.mark.parametrize("policy", [{}, {"delay": "1h"}])
def test_a_call_is_stored_once_and_every_record_shows_it(fluxo, clock, policy):
    parameters = {"Data": {"type": "Any"}, "Customer": {"type": "Any"}}
    routes = [{"workflow": "flow", "parameter": "Data", "parameters": {"Customer": "{Item.customer}"}}]
    step = log(
        "{Event.meta.headers.x-shop} {Event.id} {Event.trigger} {Event.time} {Item.id} {Customer.name}"
    )
    fluxo.apply(
        workflows={"flow": workflow(step, parameters=parameters)},
        triggers={"hook": webhook(routes=routes, **policy)},
    )
    body = json.dumps(ORDER, indent=2, ensure_ascii=False)
    clock.set("2027-03-01T09:00:00Z")
    fluxo.call(body.encode(), id="first", headers={"X-Shop": "berlin-7"})
    assert (copies("needle"), copies("berlin-7")) == (1, 1)
    clock.skip(hours=1)
    fluxo.work()

    [call], [event], [run] = fluxo.trigger_runs(), fluxo.events(), fluxo.runs()
    assert copies("needle") == 1
    assert (call["received"]["body"], call["received"]["headers"]["x-shop"]) == (body, "berlin-7")
    assert (event["item"], run["parameters"]) == (ORDER, {"Data": ORDER, "Customer": ORDER["customer"]})
    assert run["steps"][0]["output"] == {"message": "berlin-7 first hook 2027-03-01T10:00:00+01:00 A-1 Zoë"}
    assert (fluxo.trigger_runs(q="berlin-7"), fluxo.runs(q="berlin-7")) == ([call], [run])
    assert fluxo.trigger_runs(q="Idempotency-Key") == [call]
    assert (fluxo.events(q="needle"), fluxo.runs(q="needle")) == ([event], [run])
    assert fluxo.events(q="berlin-7") == fluxo.runs(q="absent") == fluxo.trigger_runs(q="absent") == []


def test_a_body_with_escapes_is_kept_as_sent_and_found_by_its_characters(fluxo):
    fluxo.simple()
    body = json.dumps(ORDER | {"url": "a/b"}).replace("/", "\\/")
    fluxo.call(body.encode())

    assert [call["received"]["body"] for call in fluxo.trigger_runs(q="Zoë")] == [body]
    assert [len(found(q=text)) for found in (fluxo.events, fluxo.runs) for text in ("Zoë", "a/b")] == [1] * 4


def test_the_items_of_a_batch_share_their_parent_and_its_headers(fluxo):
    parameters = {"Data": {"type": "Any"}, "Lines": {"type": "Any"}}
    routes = [{"workflow": "flow", "parameter": "Data", "parameters": {"Lines": "{Event.parent.lines}"}}]
    step = log("{Data} of {= length({Event.parent.lines})} for {Event.meta.headers.x-shop}")
    fluxo.apply(
        workflows={"flow": workflow(step, parameters=parameters), "plain": workflow()},
        triggers={
            "hook": webhook(routes=routes, items="{Item.items}"),
            "plain": webhook("plain", items="{Item.items}"),
        },
    )
    batch = {"items": ["first", "second", "third"], "lines": [NOTE, 2]}
    fluxo.call(batch, headers={"X-Shop": "berlin-7"})
    assert (copies("needle"), copies("berlin-7")) == (1, 1)
    fluxo.call(batch, "plain")
    fluxo.post(f"events/{fluxo.events()[1]['key']}/replay")
    fluxo.work()

    runs = fluxo.runs(q="needle")
    assert [run["parameters"]["Lines"] for run in runs] == [batch["lines"]] * 4
    assert [run["steps"][0]["output"]["message"] for run in runs] == [
        f"{item} of 2 for berlin-7" for item in (*batch["items"], "second")
    ]
    assert [run["parameters"] for run in fluxo.runs(trigger="plain", q="second")] == [{"Data": "second"}]


def test_a_payload_is_pruned_with_the_last_record_that_needs_it(fluxo, clock):
    wait = {"name": "rest", "action": "wait", "with": {"for": "60d"}}
    fluxo.apply(
        workflows={"flow": workflow(several_triggers=True), "slow": workflow(wait, log("{Data.id}"))},
        triggers={
            "hook": webhook(),
            "later": webhook(delay="60d", items="{Item.orders}"),
            "slow": webhook("slow"),
        },
    )
    for slug, data in (("hook", ORDER | {"id": "done"}), ("later", {"orders": [ORDER]}), ("slow", ORDER)):
        fluxo.call(data, slug)
    fluxo.work()
    clock.skip(days=31)
    periodic.prune.run()
    assert copies('"done"') == 0

    clock.skip(days=30)
    fluxo.work()
    assert [(run["status"], run["parameters"]) for run in fluxo.runs()] == [
        ("succeeded", {"Data": ORDER})
    ] * 2
    assert json.loads(fluxo.trigger_runs()[0]["received"]["body"]) == {"orders": [ORDER]}
    clock.skip(days=31)
    periodic.prune.run()
    assert copies("needle") == 0


@pytest.mark.once
def test_the_lists_of_the_console_load_no_payload(fluxo):
    fluxo.simple(concurrency=1)
    fluxo.call(ORDER), fluxo.call(ORDER)
    browser = fluxo.member("ann", "manage")
    for page in ("", "triggers/triggerrun/", "triggers/event/", "triggers/hold/", "runs/run/"):
        with CaptureQueriesContext(connection) as queries:
            assert browser.get(f"/admin/{page}").status_code == 200
        assert not [query for query in queries if "triggers_whole" in query["sql"]], page


@pytest.mark.once
def test_a_page_of_large_records_is_sent_from_a_file(fluxo):
    fluxo.simple()
    items = [{"n": n, "text": "x" * 3_000_000} for n in range(3)]
    for item in items:
        fluxo.call(item)

    response = fluxo.api("GET", "runs", limit=2)
    page = json.loads(b"".join(response.streaming_content))
    assert [run["parameters"]["Data"] for run in page["results"]] == [items[2], items[1]]
    assert page["results"][1]["key"] in page["next"]
