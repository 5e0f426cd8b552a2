import base64
import email
import email.policy
import json

import pytest
from standardwebhooks import Webhook

from tests.support.actions import run_step
from tests.support.receiver import Receiver

SIGNING_SECRET = "whsec_" + base64.b64encode(b"0123456789abcdef").decode()
FILE = {
    "name": 'a"b.txt',
    "content_type": "text/plain",
    "content_base64": base64.b64encode(b"hello").decode(),
}


def test_data_reaches_the_receiver_intact_signed_and_authorised(fluxo, receiver):
    credentials = {
        "token": {"type": "secret", "value": "t0ken"},
        "signer": {"type": "secret", "value": SIGNING_SECRET},
    }
    settings = {
        "url": receiver.url + "/{Data.ref}",
        "json": {"all": "{Data}"},
        "credential": "token",
        "sign_with": "signer",
    }
    body = b'{"ref":"a/b","big":9007199254740993123,"price":0.10,"text":"a\\u0000\\"{Env.x}"}'
    run_step(fluxo, "http", settings, body, credentials=credentials)

    [request] = receiver.requests
    assert (request.path, request.body) == ("/a%2Fb", b'{"all":' + body + b"}")
    assert request.headers["Authorization"] == "Bearer t0ken"
    assert Webhook(SIGNING_SECRET).verify(request.body, dict(request.headers))["all"]["ref"] == "a/b"


@pytest.mark.once
def test_form_and_multipart_bodies(fluxo, receiver):
    run_step(fluxo, "http", {"url": receiver.url, "form": {"a": "{Data.a}", "n": 1}}, {"a": "x&y=é"})
    run_step(fluxo, "http", {"url": receiver.url, "multipart": {"doc": "{Data}", "note": "hi"}}, FILE)

    form, multipart = receiver.requests
    assert form.body == b"a=x%26y%3D%C3%A9&n=1"
    message = email.message_from_bytes(
        f"Content-Type: {multipart.headers['Content-Type']}\n\n".encode() + multipart.body
    )
    assert [(part.get_filename(), part.get_payload()) for part in message.get_payload()] == [
        ("a%22b.txt", "hello"),
        (None, "hi"),
    ]


@pytest.mark.once
def test_a_value_can_neither_add_a_header_nor_climb_the_path(fluxo, receiver):
    header = run_step(
        fluxo, "http", {"url": receiver.url, "headers": {"X-A": "{Data.a}"}}, {"a": "1\r\nX-B: 2"}
    )
    path = run_step(fluxo, "http", {"url": receiver.url + "/s/{Data.a}/book"}, {"a": ".."})
    assert (header["status"], path["status"], receiver.requests) == ("failed", "failed", [])


@pytest.mark.once
def test_a_credential_goes_to_its_hosts_only_and_follows_no_redirect(fluxo, receiver):
    settings = {"url": receiver.url, "credential": "token", "credential_header": "X-Key"}
    token = {"type": "secret", "value": "t0ken"}
    step = run_step(fluxo, "http", settings, credentials={"token": token | {"hosts": ["*.example.com"]}})
    assert "may go to *.example.com only" in step["error"] and receiver.requests == []

    with Receiver() as other:
        receiver.default = (307, b"", {"Location": other.url})
        step = run_step(fluxo, "http", settings, credentials={"token": token})
        assert "redirects to another host" in step["error"] and other.requests == []
    assert receiver.requests[0].headers["X-Key"] == "t0ken"


@pytest.mark.once
def test_secrets_that_come_back_are_masked(fluxo, receiver):
    receiver.default = lambda request, _: (
        400,
        {"url": receiver.url + request.path, "auth": request.headers["Authorization"]},
    )
    run_step(
        fluxo,
        "http",
        {"url": "{Env.hook}", "credential": "login"},
        environments={"Production": {"variables": {"hook": {"credential": "address"}}}},
        credentials={
            "address": {"type": "secret", "value": receiver.url + "/T0/hidden"},
            "login": {"type": "basic", "username": "u", "password": "pass-phrase"},
        },
    )
    sent = receiver.requests[0].headers["Authorization"].split()[1]
    assert base64.b64decode(sent) == b"u:pass-phrase" and receiver.requests[0].path == "/T0/hidden"
    shown = json.dumps(fluxo.runs())
    assert "hidden" not in shown and sent not in shown and "********" in shown
