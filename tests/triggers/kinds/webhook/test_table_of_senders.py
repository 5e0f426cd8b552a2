"""Each row of docs/senders.md is applied as it stands, and gets what that sender sends."""

import base64
import hmac
import json
import re
from urllib.parse import urlencode

import pytest
import urllib3
from ruamel.yaml import YAML

from tests.support.documents import webhook, workflow
from tests.support.stack import ROOT
from tests.support.webhooks import FORM, SECRET, errors, send, signed, started

pytestmark = pytest.mark.once
ROWS = dict(
    re.findall(r"^\| (.+?) \| `(with: .+?)` \|", (ROOT / "docs/senders.md").read_text(), re.MULTILINE)
)
WITH_KEY = f"?api_key={SECRET}"
senders = {}


def sender(name):
    return lambda play: senders.setdefault(name, play)


def send_signed(auth, data, content_type="application/json", id="id-1"):
    body = (urlencode(data) if content_type == FORM else json.dumps(data)).encode()
    return send(body, signed(auth, body, id=id), content_type)


def is_echo(response, text):
    headers = (
        response["Content-Type"],
        response["X-Content-Type-Options"],
        response["Content-Security-Policy"],
    )
    assert headers == ("text/plain; charset=utf-8", "nosniff", "sandbox")
    return (response.status_code, response.content.decode()) == (200, text)


@sender("Stripe")
def stripe():
    event = {"id": "evt_1", "type": "invoice.paid"}
    assert [bool(send_signed("stripe", event).json()["duplicate_of"]) for _ in range(2)] == [False, True]
    return [event]


@sender("GitHub")
def github():
    push = {"ref": "refs/heads/main", "forced": False}
    send_signed("github", push)
    send_signed("github", {"payload": json.dumps(push)}, FORM, id="id-2")
    return [push, push]


@sender("Shopify")
def shopify():
    assert [bool(send_signed("shopify", {"id": 7}).json()["duplicate_of"]) for _ in range(2)] == [False, True]
    return [{"id": 7}]


@sender("Slack")
def slack():
    command, modal = (
        {"command": "/order", "text": "ssl_check=1"},
        {"type": "view_submission", "view": {"n": 1}},
    )
    check = {"ssl_check": "1", "token": "t"}
    responses = [
        send_signed("slack", each, FORM) for each in (command, {"payload": json.dumps(modal)}, check)
    ]
    responses.append(send(urlencode(check), content_type=FORM))
    assert [(each.status_code, each.content) for each in responses] == [(200, b"")] * 4
    assert send(urlencode(command), content_type=FORM).status_code == 401
    return [command, modal]


@sender("Slack events")
def slack_events():
    assert send_signed("slack", {"type": "url_verification", "challenge": "c"}).json()["challenge"] == "c"
    send_signed("slack", event := {"type": "event_callback", "event_id": "Ev1"})
    return [event]


@sender("Twilio")
def twilio():
    text = "http://127.0.0.1:8000/organizations/acme/webhooks/hook" + "BodyHi" + "From+31612345678"
    headers = {
        "X-Twilio-Signature": base64.b64encode(hmac.digest(SECRET.encode(), text.encode(), "sha1")).decode()
    }
    response = send(urlencode(message := {"From": "+31612345678", "Body": "Hi"}), headers, FORM)
    assert (response.status_code, response["Content-Type"], response.content) == (
        200,
        "text/xml",
        b"<Response/>",
    )
    return [message]


@sender("Meta")
def meta():
    check = "?hub.mode=subscribe&hub.challenge=1158201444&hub.verify_token="
    assert is_echo(send(b"", query=f"{check}meatyhamhock", method="GET"), "1158201444")
    for wrong in ("", "other", SECRET):
        assert "hub.verify_token is wrong" in errors(send(b"", query=check + wrong, method="GET"), 401)[""]
    assert send(b"{}").status_code == 401
    send_signed("github", change := {"object": "whatsapp_business_account", "entry": [{"id": "1"}]})
    return [change]


@sender("Amazon SNS")
def sns():
    note = {"Type": "Notification", "MessageId": "m-1", "Message": "Grüße"}
    for _ in range(2):
        send(json.dumps(note).encode(), content_type="text/plain; charset=UTF-8", query=WITH_KEY)
    return [note]


@sender("Mailgun")
def mailgun():
    mail = {"subject": "Invoice", "body-plain": "Attached."}
    send(urlencode(mail), content_type=FORM, query=WITH_KEY)
    body, media_type = urllib3.encode_multipart_formdata(mail | {"attachment-1": ("a.pdf", b"%PDF")})
    send(body, content_type=media_type, query=WITH_KEY)
    file = {"name": "a.pdf", "content_type": "application/pdf", "size": 4, "content_base64": "JVBERg=="}
    return [mail, mail | {"attachment-1": file}]


@sender("Trello")
def trello():
    assert [send(b"", query=query, method="HEAD").status_code for query in (WITH_KEY, "")] == [200, 401]
    for _ in range(2):
        send(json.dumps(change := {"action": {"id": "a1"}, "model": {}}), query=WITH_KEY)
    return [change]


@sender("Microsoft Graph")
def graph():
    token = "Validation: Testing <b>client</b> reachability"
    query = f"{WITH_KEY}&{urlencode({'validationToken': token})}"
    assert is_echo(send(b"", content_type="text/plain; charset=utf-8", query=query), token)
    send(json.dumps({"value": (changes := [{"resource": "a"}, {"resource": "b"}])}), query=WITH_KEY)
    return changes


@sender("Dropbox")
def dropbox():
    assert is_echo(send(b"", query="?challenge=abc123", method="GET"), "abc123")
    body = json.dumps(change := {"list_folder": {"accounts": ["dbid:1"]}}).encode()
    send(body, {"X-Dropbox-Signature": hmac.digest(SECRET.encode(), body, "sha256").hex()})
    return [change]


@sender("A bare POST")
def bare():
    send(b"", content_type="", query=WITH_KEY)
    send(b"\xff{", {"Content-Encoding": "br"}, "image/png", query=WITH_KEY)
    return [{}, {}]


@pytest.mark.parametrize("name", sorted(ROWS.keys() | senders.keys()))
def test_a_row_takes_what_its_sender_sends(fluxo, name):
    fluxo.apply(
        credentials={"key": {"type": "secret", "value": SECRET, "verify_token": "meatyhamhock"}},
        workflows={"flow": workflow()},
        triggers={"hook": webhook(**YAML(typ="safe").load(f"{{{ROWS[name]}}}"))},
    )
    assert fluxo.stderr == ""
    expected = senders[name]()
    assert started(fluxo) == expected
    assert "meatyhamhock" not in json.dumps([fluxo.trigger_runs(), fluxo.command("export", "acme")])
