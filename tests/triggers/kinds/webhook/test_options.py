"""Formats besides JSON, XML and plain forms; fixed replies; pages of other sites."""

import gzip
import json
from urllib.parse import urlencode

import pytest
from django.core.management import CommandError
from urllib3 import encode_multipart_formdata

from fluxo import jsontext
from tests.support.documents import KEY
from tests.support.webhooks import FORM, SECRET, errors, send, signed, started, typed

pytestmark = pytest.mark.once
BEARER = {"Authorization": f"Bearer {KEY}"}
GZIP = {"Content-Encoding": "gzip"}


def send_parts(fields, change=lambda body: body):
    body, media_type = encode_multipart_formdata(fields, boundary="b")
    return send(change(body), BEARER, media_type)


def test_multipart_is_a_form_whose_files_are_files(fluxo):
    schema = {"properties": {"Scan": {"$ref": "File"}}}
    typed(fluxo, data_type="form", schema=schema)
    fields = [
        ("Reference", "Köln\r\n--a"),
        ("Lines[0][Quantity]", "2"),
        ("Tags", "a"),
        ("Tags", "b"),
        ("Scan", ("größe.png", b"\x89\r\n\x00", "image/png")),
        ("Unpicked", ("", b"", "application/octet-stream")),
    ]
    assert send_parts(fields).status_code == 200
    scan = {"name": "größe.png", "content_type": "image/png", "size": 4, "content_base64": "iQ0KAA=="}
    assert started(fluxo) == [
        {"Reference": "Köln\r\n--a", "Lines": [{"Quantity": 2}], "Tags": ["a", "b"], "Scan": scan}
    ]
    assert "closing boundary is missing" in errors(send_parts(fields, lambda body: body[:-12]))[""]
    assert "is not multipart" in errors(send_parts(fields, lambda _: b"Reference=a"))[""]
    assert "has no name" in errors(send_parts(fields, lambda body: body.replace(b" name=", b" n=")))[""]
    assert "not valid UTF-8" in errors(send_parts({"Reference": b"K\xf6ln"}))["Reference"]
    assert "the limit of 5,000" in errors(send_parts([("a", "")] * 5001))[""]
    assert "needs its boundary" in errors(send(b"--b--", BEARER, "multipart/form-data"))[""]


def test_text_arrives_as_it_is_and_any_content_type_skips_only_that_check(fluxo):
    typed(fluxo, "Text", data_type="text")
    assert send(b" 007\n", BEARER, "text/csv").status_code == 200
    assert send(b"K\xf6ln", BEARER, "text/plain; charset=latin1").status_code == 200
    assert "Content-Type: text/plain" in errors(send(b"a=1", BEARER, FORM))[""]
    typed(fluxo, "Text", data_type="text", any_content_type=True)
    assert send(b"a=1", BEARER, FORM).status_code == 200
    assert "not valid UTF-8" in errors(send(b"\xff", BEARER, "image/png"))[""]
    assert started(fluxo) == [" 007\n", "Köln", "a=1"]


def test_gzip_is_signed_as_sent_then_masked_limited_and_replayable(fluxo):
    def call(body):
        return send(body, signed("github", body, id=str(len(body))) | GZIP)

    typed(fluxo, secret=SECRET, auth="github")
    refused = call(packed := gzip.compress(json.dumps({"Note": SECRET}).encode()))
    assert errors(refused) == {"Shipment.Reference": "This is required."}
    assert "is not gzip" in errors(call(packed[:-9]))[""]
    assert "Once decompressed" in errors(call(gzip.compress(b" " * (10 * 1024**2 + 1), 1)), 413)[""]
    assert "gzip alone" in errors(send(b"x", signed("github", b"x") | {"Content-Encoding": "br"}))[""]
    typed(fluxo, "Any", secret=SECRET, auth="github")
    fluxo.post(f"trigger-runs/{refused.json()['key']}/retry")
    assert call(gzip.compress(b"[1,") + gzip.compress(b"2]")).status_code == 200
    assert started(fluxo) == [{"Note": "********"}, [1, 2]]


def test_json_in_a_field_is_not_coerced_and_its_errors_name_the_field(fluxo):
    def call(**fields):
        return send(urlencode(fields), BEARER, FORM)

    typed(fluxo, data_type="form", json_field="payload")
    assert "Shipment.Weight" in errors(call(payload='{"Reference": "a", "Weight": "3"}'))
    assert errors(call(payload="{]"))["payload"].startswith("This field is not JSON")
    assert call(Reference="a", Weight="3").status_code == 200
    assert started(fluxo) == [{"Reference": "a", "Weight": 3}]


@pytest.mark.parametrize(
    "text", [r'"\ud83d"', r'["a\ud83d and more"]', r'{"a": "\\\ud83d\ude00\ud83d\u0041"}', r'["\uD83D\n"]']
)
def test_a_lone_surrogate_is_named(fluxo, text):
    fluxo.simple()
    assert r"\ud83d in line 2 is a lone surrogate" in errors(fluxo.call(f"\n{text}".encode()))[""].lower()
    assert r"\ude00 in line 1 is a lone surrogate" in errors(fluxo.call(rb'"\ude00"'))[""]
    assert "truncated" in errors(fluxo.call(rb'["\\ud83d", "\ud83d\ude00"'))[""]


def test_the_data_of_a_get_is_intact_while_its_record_is_masked_by_name(fluxo):
    def call(**query):
        return send(b"", query=f"?{urlencode({'api_key': KEY, 'issue_key': 'ABC-1'} | query)}", method="GET")

    typed(fluxo, methods="GET", trigger={"subject": "{Event.meta.query.issue_key}"})
    assert call(Reference="a").status_code == 200
    assert fluxo.trigger_runs()[0]["received"]["query"]["issue_key"] == "********"
    assert fluxo.events()[0]["subject"] == "********"
    misfit = call().json()["key"]
    fluxo.post("triggers/hook/disable")
    assert call().status_code == 503
    unread = fluxo.trigger_runs()[-1]["key"]
    fluxo.post("triggers/hook/enable")
    typed(fluxo, "Any", methods="GET")
    fluxo.post(f"trigger-runs/{misfit}/retry")
    assert "issue_key was masked" in errors(fluxo.api("POST", f"trigger-runs/{unread}/retry"), 409)[""]
    assert started(fluxo) == [{"issue_key": "ABC-1", "Reference": "a"}, {"issue_key": "ABC-1"}]


@pytest.mark.parametrize(
    "body", [b"x" * 50_000, b"\x01" * 50_000, b"\xff" * 50_000], ids=["text", "control", "bytes"]
)
def test_at_most_16_kb_of_a_strangers_whole_call_are_kept(fluxo, body):
    fluxo.simple()
    headers = {f"X-Padding-{n}": "p" * 4000 for n in range(95)} | {"Idempotency-Key": "order-7"}
    query = "?" + "&".join(f"q{n}=1&same={n}" for n in range(3000))
    assert send(body, headers, f"text/{'t' * 30_000}", query).status_code == 401
    [kept] = [each["received"] for each in fluxo.trigger_runs()]
    assert 15 * 1024 < len(jsontext.encode(kept)) <= 16 * 1024
    assert (kept["headers"]["idempotency-key"], kept["size"]) == ("order-7", 50_000)


def test_a_reply_replaces_the_200_only(fluxo):
    typed(fluxo, reply={"status": 202, "body": "{Item} ✓"})
    responses = [fluxo.call({"Reference": "a"}, id="1") for _ in range(2)]
    assert [(each.status_code, each.content.decode()) for each in responses] == [(202, "{Item} ✓")] * 2
    assert errors(fluxo.call({})) == {"Shipment.Reference": "This is required."}
    documented = fluxo.get("webhooks/schema")["paths"]["/organizations/acme/webhooks/hook"]["post"][
        "responses"
    ]
    assert "202" in documented and "200" not in documented


def test_only_the_listed_sites_may_read_responses_and_their_preflight_needs_no_key(fluxo):
    typed(fluxo, origins="HTTPS://Shop.example.com:443/", methods=["POST", "PUT"])
    ours, other = (
        {"Origin": f"https://{host}"} for host in ("shop.example.com", "shop.example.com.other.test")
    )
    preflight = send(b"", ours | {"Access-Control-Request-Headers": "authorization"}, method="OPTIONS")
    assert (preflight.status_code, preflight["Access-Control-Allow-Methods"]) == (204, "POST, PUT")
    assert (preflight["Access-Control-Allow-Headers"], fluxo.trigger_runs()) == ("authorization", [])
    for site, allowed, asking in ((ours, ours["Origin"], 204), (other, None, 405)):
        responses = [
            send(b"", site, method="OPTIONS"),
            send(b"{}", site),
            fluxo.call({"Reference": "a"}, headers=site),
        ]
        assert [each.status_code for each in responses] == [asking, 401, 200]
        assert {(each.get("Access-Control-Allow-Origin"), each["Vary"]) for each in responses} == {
            (allowed, "Origin")
        }


def test_a_head_of_a_signed_webhook_needs_no_proof_and_leaves_no_trace(fluxo):
    typed(fluxo, auth="github")
    assert (send(b"", method="HEAD").status_code, fluxo.trigger_runs()) == (200, [])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"origins": ["https://example.com/shop"]}, "without a path"),
        ({"reply": {"content_type": "text/plain\r\nSet-Cookie: a=b"}}, "reply.content_type"),
        ({"reply": {"status": 500}}, "reply.status"),
        ({"data_type": "xml", "json_field": "payload"}, "needs data_type: form"),
    ],
)
def test_settings_that_cannot_work_are_refused(fluxo, settings, said):
    with pytest.raises(CommandError, match=said):
        typed(fluxo, **settings)
