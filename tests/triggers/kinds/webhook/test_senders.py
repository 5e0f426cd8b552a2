import base64
import hashlib
import hmac
import json
from datetime import UTC, datetime

import pytest
from django.core.management import CommandError

from tests.support.documents import KEY, webhook, workflow
from tests.support.webhooks import FORM, SECRET, errors, send, signed, started, typed
from triggers.kinds.webhook.calls import Call
from triggers.kinds.webhook.senders import Twilio, Unproven

pytestmark = pytest.mark.once

SLACK_COMMAND = (
    b"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V"
    b"&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text="
    b"&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN"
    b"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
)
# Secret, time, body and headers. Stripe and Shopify publish none, so theirs were computed apart from Fluxo.
VECTORS = {
    "standard": (
        "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", 1614265330, b'{"test": 2432232314}',
        {
            "svix-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
            "svix-timestamp": "1614265330",
            "svix-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
        },
    ),
    "github": (
        "It's a Secret to Everybody", 1, b"Hello, World!",
        {"X-Hub-Signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"},
    ),
    "slack": (
        "8f742231b10e8888abcd99yyyzzz85a5", 1531420618, SLACK_COMMAND,
        {
            "X-Slack-Request-Timestamp": "1531420618",
            "X-Slack-Signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
        },
    ),
    "line": (
        "8c570fa6dd201bb328f1c1eac23a96d8", 1, b'{"destination":"U8e742f61d673b39c7fff3cecb7536ef0","events":[]}',
        {"X-Line-Signature": "GhRKmvmHys4Pi8DxkF4+EayaH0OqtJtaZxgTD9fMDLs="},
    ),
    "stripe": (
        "whsec_fluxo", 1700000000, b'{"id":"evt_1"}',
        {"Stripe-Signature": "t=1700000000,v1=de176c469bc07616a314c1f931d26c36f69d6ab262b04472ec15749e543b76d9"},
    ),
    "shopify": ("fluxo", 1, b'{"id":1}', {"X-Shopify-Hmac-Sha256": "9mtP3MpOJXAi3zvnUWx2/zWDjptg7mKq5U55PQEa/jA="}),
}  # fmt: skip


@pytest.mark.parametrize("auth", VECTORS)
def test_a_senders_vector_passes_and_fails_with_one_more_space(fluxo, clock, auth):
    secret, moment, body, headers = VECTORS[auth]
    clock.set(datetime.fromtimestamp(moment, UTC))
    data_type, content_type = ("form", FORM) if auth in ("slack", "github") else ("json", "application/json")
    typed(fluxo, "Any", secret=secret, auth=auth, data_type=data_type)
    assert send(body, headers, content_type).status_code == 200
    assert "is wrong" in errors(send(body + b" ", headers, content_type), 401)[""]
    assert "is missing" in errors(send(body, {}, content_type), 401)[""]


@pytest.mark.parametrize(
    ("query", "content_type", "body", "signature"),
    [
        (
            "foo=1&bar=2",
            FORM,
            b"CallSid=CA1234567890ABCDE&Digits=1234&From=%2B14158675309&To=%2B18005551212&Caller=%2B14158675309",
            "RSOYDt4T1cUTdK1PDd93/VVr8B8=",
        ),
        (
            "foo=1&bar=2&bodySHA256=0a1ff7634d9ab3b95db5c9a2dfe9416e41502b283a80c7cf19632632f96e6620",
            "application/json",
            b'{"property": "value", "boolean": true}',
            "a9nBmqA0ju/hNViExpshrM61xv4=",
        ),
    ],
)
@pytest.mark.parametrize("host", ["mycompany.com", "mycompany.com:443"])
def test_twilios_vectors_whose_url_is_not_one_that_fluxo_has(query, content_type, body, signature, host):
    headers = {"content-type": content_type, "x-twilio-signature": signature}
    Twilio().verify(Call("POST", headers, query, body, f"https://{host}/myapp.php"), ["12345"])
    with pytest.raises(Unproven):
        Twilio().verify(Call("POST", headers, query, body + b"0", f"https://{host}/myapp.php"), ["12345"])


def test_twilio_signs_the_public_url_and_no_body_gets_in_unsigned(fluxo, settings):
    def signature(text, algorithm="sha1"):
        url = "https://flows.example.com:443/organizations/acme/webhooks/hook?a=1"
        return {
            "X-Twilio-Signature": base64.b64encode(
                hmac.digest(KEY.encode(), (url + text).encode(), algorithm)
            ).decode()
        }

    settings.FLUXO_PUBLIC_URL = "https://flows.example.com"
    typed(fluxo, "Any", auth="twilio", data_type="form")
    body, fields = b"To=b&Body=K%C3%B6ln&To=a&To=b", "BodyKölnToaTob"
    stronger = {"X-Twilio-Webhooks-Signature-Settings": "key=k,algorithm=HMAC_SHA256"}
    assert send(body, signature(fields), FORM, "?a=1").status_code == 200
    assert send(body, signature(fields, "sha256") | stronger, FORM, "?a=1").status_code == 200
    assert "needs its bodySHA256" in errors(send(b"{}", signature(""), query="?a=1"), 401)[""]


@pytest.mark.parametrize(
    "auth", ["api_key", "standard", "github", "stripe", "shopify", "slack", "line", "gitlab", "hmac"]
)
def test_a_scheme_reads_the_bytes_as_sent_knows_its_senders_id_and_keeps_no_secret(fluxo, auth):
    typed(fluxo, "Any", secret=SECRET, auth=auth)
    body = (
        b'{ "id":"id-1",\r\n\t"event_id" : "id-1", "events":[{"webhookEventId":"id-1"}], "city":"K\xf6ln"}\n'
    )
    latin = "application/json; charset=ISO-8859-1"
    other = "whsec_" + base64.b64encode(b"another secret").decode()
    assert send(body, signed(auth, body, other), latin).status_code == 401
    first, second = (send(body, signed(auth, body), latin).json() for _ in range(2))

    assert (first["duplicate_of"], second["duplicate_of"]) == (None, first["key"])
    assert [data["city"] for data in started(fluxo)] == ["Köln"]
    assert fluxo.events()[0]["id"] == "id-1"
    kept = json.dumps([fluxo.get(f"trigger-runs/{each['key']}") for each in fluxo.trigger_runs()])
    proofs = [value for value in signed(auth, body).values() if len(value) > 20]
    assert "K\\ufffdln" in kept and not [secret for secret in (SECRET, other, *proofs) if secret in kept]


@pytest.mark.parametrize(("auth", "ahead"), [("standard", 401), ("slack", 401), ("stripe", 200)])
def test_the_time_window_is_the_senders(fluxo, clock, auth, ahead):
    typed(fluxo, "Any", secret=SECRET, auth=auth)
    responses = [send(b"{}", signed(auth, b"{}", age=age)) for age in (300, -300, -301, 301)]
    assert [response.status_code for response in responses] == [200, 200, ahead, 401]
    assert "301 seconds old" in errors(responses[-1], 401)[""]


def test_hmac_takes_its_header_algorithm_encoding_and_prefix(fluxo):
    how = {"header": "X-Proof", "algorithm": "sha512", "encoding": "base64", "prefix": "mac "}
    typed(fluxo, "Any", auth="hmac", hmac=how)
    proof = base64.b64encode(hmac.digest(KEY.encode(), b"1", hashlib.sha512)).decode()
    assert send(b"1", {"X-Proof": f"mac {proof}"}).status_code == 200
    assert "must start with mac" in errors(send(b"1", {"X-Proof": proof}), 401)[""]
    assert send(b"1", {"X-Proof": "mac é"}).status_code == 401
    assert fluxo.trigger_runs()[0]["received"]["headers"]["x-proof"] == "********"


def test_gitlab_may_sign_instead_of_sending_its_token(fluxo):
    typed(fluxo, "Any", secret=SECRET, auth="gitlab")
    assert [send(body, signed("standard", b"1")).status_code for body in (b"1", b"2")] == [200, 401]
    assert fluxo.events()[0]["id"] == "id-1"


def test_the_api_key_comes_in_three_ways(fluxo):
    typed(fluxo, "Any", secret="a+b:c/d=\n")
    basic = {"Authorization": "Basic " + base64.b64encode(b"anyone:a+b:c/d=").decode()}
    responses = [
        send(b"1", basic),
        *(send(b"1", query=f"/?x=1&api_key={key}") for key in ("a+b:c/d=", "a%2Bb%3Ac%2Fd%3D")),
    ]
    assert [response.status_code for response in responses] == [200] * 3
    for headers in ({}, {"Authorization": "Basic é"}, {"Authorization": "Bearer "}):
        assert (response := send(b"1", headers)).status_code == 401
        assert response["WWW-Authenticate"].startswith("Basic")


def test_a_check_of_the_url_is_answered_and_recorded_but_starts_nothing(fluxo):
    typed(fluxo, secret=SECRET, auth="slack", event_id="{Item.Reference}", schema={"required": ["event"]})
    challenge = b'{"type": "url_verification", "challenge": "abc"}'
    assert "challenge" not in send(challenge).json()
    assert send(challenge, signed("slack", challenge)).json()["challenge"] == "abc"
    typed(fluxo, secret=SECRET, auth="line")
    assert send(b'{"events": []}', signed("line", b'{"events": []}')).status_code == 200
    assert (fluxo.verdicts(), fluxo.runs()) == (["filtered", "filtered"], [])


def test_line_events_are_deduplicated_one_by_one_and_never_by_their_flag(fluxo):
    typed(fluxo, "Any", secret=SECRET, auth="line", trigger={"items": "{Item.events}"})
    for ids, again in (("ab", False), ("cb", True)):
        events = [{"webhookEventId": each, "deliveryContext": {"isRedelivery": again}} for each in ids]
        response = send(body := json.dumps({"events": events}).encode(), signed("line", body)).json()
    assert [event["webhookEventId"] for event in started(fluxo)] == ["a", "b", "c"]
    assert (response["duplicate_of"], response["reason"]) == (None, "2 events: 1 started, 1 duplicate.")


def test_the_previous_secret_counts_until_its_time(fluxo, clock):
    rotated = {
        "type": "secret",
        "value": "new",
        "previous": "old",
        "previous_until": "2027-01-04T13:00+01:00",
    }
    fluxo.apply(credentials={"key": rotated}, workflows={"flow": workflow()}, triggers={"hook": webhook()})
    assert [fluxo.call(1, key=key).status_code for key in ("new", "old")] == [200, 200]
    assert "old" not in fluxo.command("export", "acme")
    clock.skip(hours=1)
    assert [fluxo.call(1, key=key).status_code for key in ("new", "old")] == [200, 401]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"auth": "standard"}, "whsec_ followed by base64"),
        ({"auth": "github", "methods": "get"}, "A GET has no body"),
        ({"hmac": {"header": "X-Proof"}}, "need auth: hmac"),
        ({"event_id": "order"}, "the same for every call"),
        ({"schema": "schemas/order.json"}, "never fetches"),
        ({"schema": {"type": "text"}}, "not valid JSON Schema"),
        ({"schema": "<schema/>"}, "An XSD needs data_type: xml"),
        ({"schema": "<schema/>", "data_type": "xml"}, "This XSD cannot be used"),
    ],
)
def test_settings_that_cannot_work_are_refused_on_saving(fluxo, settings, message):
    with pytest.raises(CommandError, match=message):
        typed(fluxo, **settings)


@pytest.mark.parametrize("auth", ["github", "stripe", "shopify", "line"])
def test_real_bodies_start_a_run_each_with_their_data_intact(fluxo, corpus, auth):
    typed(
        fluxo, "Any", secret=SECRET, auth=auth, trigger={"items": "{Item.events}"} if auth == "line" else {}
    )
    expected = {}
    for path in sorted((corpus / "webhooks" / auth).glob("*.json")):
        body, data = path.read_bytes(), json.loads(path.read_bytes())
        if data.keys() >= {"headers", "body"}:
            body = json.dumps(data := data["body"], indent=1).encode()
        assert send(body, signed(auth, body, id=path.name)).status_code == 200
        for index, item in enumerate(data["events"] if auth == "line" else [data]):
            expected.setdefault(item.get("webhookEventId", (path, index)), item)
    assert len(expected) >= 5 and started(fluxo) == list(expected.values())
    if auth == "line":
        assert (
            fluxo.verdicts()[-1] == "duplicate"
            and fluxo.events()[-1]["item"]["deliveryContext"]["isRedelivery"]
        )
