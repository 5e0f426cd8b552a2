import json
import socket

import pytest
from django.test import Client

from fluxo.work import periodic
from tests.support.documents import KEY, webhook, workflow
from tests.support.product import at_once
from tests.support.webhooks import XML, errors, send, started, typed

BEARER = {"Authorization": f"Bearer {KEY}"}
BATCH = {"items": "{Item.shipments}"}


def test_checks_come_in_order_and_each_but_the_first_leaves_a_trigger_run(fluxo):
    fluxo.simple(enabled=False)
    huge = b" " * (10 * 1024**2 + 1)
    responses = [
        fluxo.call(huge, "other"),
        send(huge, method="PUT"),
        send(huge),
        send(b"{"),
        send(b"{", BEARER),
    ]
    fluxo.post("triggers/hook/enable")
    responses.append(send(b"{", BEARER))

    assert [response.status_code for response in responses] == [404, 405, 413, 401, 503, 400]
    assert responses[1]["Allow"] == "POST"
    kept = fluxo.trigger_runs()
    assert responses[-1].json()["key"] == kept[-1]["key"]
    assert [each["received"]["body"] for each in kept] == ["", "", "{", "{", "{"]
    for trigger_run, response in zip(kept, responses[1:], strict=True):
        assert trigger_run["status"] == "failed"
        assert response.json()["errors"][0]["message"] in trigger_run["log"][0]["message"]


@pytest.mark.once
def test_a_call_that_fails_does_not_use_up_its_id_and_equal_bodies_are_not_duplicates(fluxo):
    typed(fluxo, event_id="{Item.Reference}")
    assert errors(fluxo.call({"Reference": "a", "Lines": [{"Quantity": "2"}, {"Quantity": 0}]})) == {
        "Shipment.Lines[0].Quantity": '"2" is not of type "integer".',
        "Shipment.Lines[1].Quantity": "0 is less than the minimum of 1.",
    }
    assert errors(fluxo.call({"Reference": ""})) == {"": "The event id {Item.Reference} came out empty."}
    assert fluxo.call({"Reference": "a"}).json()["duplicate_of"] is None
    assert "data differs" in fluxo.call({"Reference": "a", "Fragile": True}).json()["reason"]
    typed(fluxo)
    assert [fluxo.call({"Reference": "b"}).json()["duplicate_of"] for _ in range(2)] == [None, None]
    assert len(fluxo.runs()) == 3


@pytest.mark.once
def test_a_workflow_that_is_not_published_is_a_500_with_a_key(fluxo):
    fluxo.apply(workflows={"flow": workflow(publish=False)}, triggers={"hook": webhook()})
    assert "no published version" in errors(response := fluxo.call(1), 500)[""]
    assert response.json()["key"] == fluxo.trigger_runs()[0]["key"]


def test_a_batch_is_routed_and_deduplicated_by_element_and_one_misfit_stops_all(fluxo):
    typed(fluxo, trigger=BATCH | {"condition": '{Item.Reference} != "skip"'}, event_id="{Item.Reference}")

    def call(*references):
        return fluxo.call({"shipments": [{"Reference": each} for each in references]})

    assert errors(call("a", 5)) == {
        "Shipment.Reference": 'Item 2 of {Item.shipments}: 5 is not of type "string".'
    }
    assert errors(call("a", ""))[""].startswith("Item 2 of {Item.shipments}: The event id")
    assert "needs a list" in errors(fluxo.call({}))[""]
    assert "the limit is 5,000" in errors(call(*map(str, range(5001))))[""]
    assert fluxo.runs() == []
    first = call("a", "skip", "b", "a").json()
    assert first["reason"] == "4 events: 2 started, 1 filtered, 1 duplicate."
    assert call("b", "a").json()["duplicate_of"] == first["key"]
    assert "empty list" in call().json()["reason"]
    assert started(fluxo) == [{"Reference": "a"}, {"Reference": "b"}]


@pytest.mark.once
def test_a_run_sees_the_call_in_its_event_and_no_secret_is_kept_anywhere(fluxo):
    fluxo.simple({"name": "note", "action": "log", "with": {"message": "{Event.meta}"}})
    headers = {
        "Cookie": "sid=hidden1",
        "X-Auth-Token": "hidden2",
        "X-Original-Uri": "/hook?api_key=hidden3&page=2",
        "X-Note": f"use {KEY}",
        "X-Author": "Ann",
        "Idempotency-Key": "a",
    }
    query = f"?api_key={KEY}&accessToken=hidden4&keyword=tea&keyword=milk"
    assert send(json.dumps({"key": KEY}), headers, query=query).status_code == 200
    assert (
        send(
            json.dumps({"api_key": KEY}), {"Authorization": "Bearer hidden5"}, query="?api_key=hidden6"
        ).status_code
        == 401
    )
    fluxo.work()

    meta = json.loads(fluxo.runs()[0]["steps"][0]["output"]["message"])
    assert meta | {"headers": meta["headers"]["x-author"]} == {
        "method": "POST",
        "headers": "Ann",
        "query": {"api_key": "********", "accessToken": "********", "keyword": ["tea", "milk"]},
        "content_type": "application/json",
        "signature": {"scheme": "api_key", "verified": True},
        "webhook_id": None,
    }
    everything = json.dumps(
        [fluxo.trigger_runs(), fluxo.events(), fluxo.runs(), fluxo.command("export", "acme")]
    )
    assert "page=2" in everything and "hidden" not in everything and KEY not in everything


@pytest.mark.once
def test_an_id_that_is_masked_is_refused_rather_than_a_duplicate_for_ever(fluxo):
    typed(fluxo, "Any", event_id="{Event.meta.query.token}")
    assert "masked as a secret" in errors(send(b"1", BEARER, query="?token=1"))[""]


@pytest.mark.once
def test_the_data_of_a_get_is_its_query_and_the_organizations_key_is_a_url_too(fluxo):
    typed(fluxo, methods=["get", "PUT"])
    url = f"/organizations/{fluxo.organization.key}/webhooks/hook/"
    assert Client().get(f"{url}?api_key={KEY}&Reference=007&Weight=2.5").status_code == 200
    assert send(b'{"Reference": "b"}', BEARER, method="PUT").status_code == 200
    assert started(fluxo) == [{"Reference": "007", "Weight": 2.5}, {"Reference": "b"}]


def test_sixty_refusals_a_minute_are_stored_the_rest_counted_and_valid_calls_pass(fluxo, clock):
    typed(fluxo)
    responses = at_once(8, lambda _: [send(b"x" * 20_000).status_code for _ in range(8)])
    misfit = fluxo.call({})
    assert (responses, misfit.json()["key"]) == ([[401] * 8] * 8, None)
    assert errors(misfit) == {"Shipment.Reference": "This is required."}
    assert [len(each["received"]["body"]) // 1024 for each in fluxo.trigger_runs()] == [15] * 60
    assert fluxo.get("triggers/hook/explain")["summary"].endswith("60 a minute, and not stored: 5.")
    assert fluxo.call({"Reference": "a"}).status_code == 200
    clock.skip(minutes=1)
    assert fluxo.call({}).json()["key"] == fluxo.trigger_runs()[61]["key"]
    periodic.prune.run()
    assert "not stored: 5" in fluxo.get("triggers/hook/explain", event="zzz")["summary"]
    clock.skip(days=31)
    periodic.prune.run()
    assert "no event" in fluxo.get("triggers/hook/explain", event="zzz")["summary"]


@pytest.mark.once
def test_explain_finds_a_call_that_was_turned_away(fluxo, clock):
    fluxo.simple()
    fluxo.call({}, id="order-77", key="wrong")
    said = "came at Mon 04 Jan 2027 12:00:00. Refused with 401. The API key is wrong."
    assert (
        fluxo.get("triggers/hook/explain", event="order-77")["summary"]
        == f'A call that holds "order-77" {said}'
    )
    assert fluxo.get("triggers/hook/explain", at="2027-01-04T12:00")["summary"] == f"A call {said}"
    assert "no event" in fluxo.get("triggers/hook/explain", event="order-78")["summary"]


def test_a_bulk_replay_reads_refused_calls_anew_and_takes_a_senders_retries_once(fluxo):
    typed(fluxo, data_type="xml", schema={"required": ["Customer"]})
    latin = '<?xml version="1.0" encoding="latin1"?><S><Reference>Köln</Reference><Weight>3</Weight></S>'
    for event_id in "aab":
        assert errors(fluxo.call(latin.encode("latin1"), id=event_id, content_type=XML)) == {
            "Shipment.Customer": "This is required."
        }
    corrected = b"<S><Reference>b</Reference><Customer>C123</Customer></S>"
    assert fluxo.call(corrected, id="b", content_type=XML).status_code == 200
    wanted = {"trigger": "hook", "verdict": "rejected"}

    assert (fluxo.post("events/replay", wanted)["count"], len(fluxo.runs())) == (1, 1)
    typed(fluxo, data_type="xml")
    assert fluxo.post("events/replay", wanted)["count"] == 1
    assert started(fluxo)[1:] == [{"Reference": "Köln", "Weight": 3}]


@pytest.mark.once
def test_a_call_in_the_wrong_format_is_replayed_once_the_webhook_takes_it(fluxo):
    typed(fluxo)
    response = fluxo.call(b"<S><Reference>a</Reference></S>", content_type=XML)
    assert errors(response) == {
        "": "Send the body with Content-Type: application/json; it was application/xml."
    }
    typed(fluxo, data_type="xml")
    fluxo.post(f"trigger-runs/{response.json()['key']}/retry")
    assert started(fluxo) == [{"Reference": "a"}]


@pytest.mark.once
def test_test_reads_an_item_as_a_call_would_be_read(fluxo):
    typed(fluxo, data_type="xml", event_id="{Item.Reference}", schema={"required": ["Weight"]})
    response = fluxo.post("triggers/hook/test", {"item": "<S><Reference>a</Reference><Weight>3</Weight></S>"})
    assert (response["events"][0]["id"], response["parameters"]) == (
        "a",
        {"Shipment": {"Reference": "a", "Weight": 3}},
    )
    assert fluxo.post("triggers/hook/test", {"item": {"Reference": "a"}})["verdict"] == "rejected"


@pytest.mark.once
def test_a_real_server_takes_chunks_refuses_a_flood_of_bytes_before_its_end_and_logs_no_key(stack):
    stack.env["HTTP_PROXY"] = "http://user:hidden@127.0.0.1:1"
    stack.apply(workflows={"flow": workflow()}, triggers={"hook": webhook(**{"with": {"data_type": "form"}})})
    stack.web()
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    route = f"/organizations/acme/webhooks/hook?api_key={KEY}"

    def unfinished(header, body, *, hang_up=False):
        with socket.create_connection(("127.0.0.1", stack.port), timeout=30) as connection:
            head = f"POST {route} HTTP/1.1\r\nHost: x\r\nContent-Type: {form['Content-Type']}\r\n{header}\r\n\r\n"
            connection.sendall(head.encode() + body)
            if hang_up:
                connection.shutdown(socket.SHUT_WR)
            return connection.recv(12)

    assert stack.request("POST", route, body=iter([b"a=", b"1&b", b"=2"]), headers=form).status == 200
    assert unfinished("Content-Length: 9999999999", b"") == b"HTTP/1.1 413"
    megabyte = b"100000\r\n" + b"a" * 1024**2 + b"\r\n"
    assert unfinished("Transfer-Encoding: chunked", megabyte * 10 + b"1\r\na\r\n") == b"HTTP/1.1 413"
    unfinished("Content-Length: 9", b"cut=1", hang_up=True)

    headers = {"Authorization": f"Bearer {stack.token}", "Content-Type": "application/json"}
    replay = "/api/v1/organizations/acme/events/replay?trigger=hook"
    assert stack.request("POST", replay, body=iter([b'{"dry_run": true}']), headers=headers).json()["dry_run"]
    assert [run["parameters"] for run in stack.all("runs")] == [{"Data": {"a": "1", "b": "2"}}]
    everything = json.dumps(stack.all("trigger-runs")) + stack.logs()
    assert KEY not in everything and "hidden" not in everything


@pytest.mark.once
def test_a_wrong_content_type_is_told_all_that_would_do(fluxo):
    forms = "application/x-www-form-urlencoded or multipart/form-data; it was text/plain."
    for settings, said in (
        ({"data_type": "form"}, ": "),
        ({"json_field": "payload"}, "the field payload of "),
    ):
        fluxo.simple(**{"with": settings})
        assert errors(fluxo.call(b"a=1", content_type="text/plain"))[""].endswith(said + forms)
