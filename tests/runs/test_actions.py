import base64
import email
import email.policy
import json

import pytest
from aiosmtpd.controller import Controller
from django.core.management import CommandError
from kombu import Connection
from standardwebhooks import Webhook

from tests.support import servers
from tests.support.receiver import Receiver
from tests.support.steps import run_step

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


class Mailbox:
    def __init__(self):
        self.envelopes, self.answers = [], []

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return self.answers.pop() if self.answers else "250 OK"


@pytest.fixture
def mailbox(settings):
    server = Controller(Mailbox(), hostname="127.0.0.1", port=servers.free_port(), ready_timeout=60)
    server.start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_URL, settings.EMAIL_HOST, settings.EMAIL_PORT = "smtp://", "127.0.0.1", server.port
    yield server.handler
    server.stop()


@pytest.mark.once
def test_mail_keeps_values_as_text_and_its_id_over_a_retry(fluxo, mailbox, clock):
    mailbox.answers = ["451 Try later"]
    settings = {
        "to": "a@example.com, {Data.to}",
        "subject": "{Data.s}",
        "html": "<p>{Data.s}</p>",
        "attachments": "{Data.file}",
    }
    run_step(fluxo, "email", settings, {"to": "b@example.com", "s": "<b>\nBcc: c@example.com", "file": FILE})
    clock.skip(seconds=5)
    fluxo.work()

    first, second = (
        email.message_from_bytes(each.content, policy=email.policy.default) for each in mailbox.envelopes
    )
    assert mailbox.envelopes[1].rcpt_tos == ["a@example.com", "b@example.com"]
    assert (second["Subject"], second["Message-ID"]) == ("<b> Bcc: c@example.com", first["Message-ID"])
    assert "<p>&lt;b&gt;" in second.get_body(["html"]).get_content()
    assert [part.get_content() for part in second.iter_attachments()] == ["hello"]
    assert (
        "not one email address"
        in run_step(fluxo, "email", settings, {"to": "b@example.com, c@example.com"})["error"]
    )


@pytest.mark.scaled
def test_celery_task_hands_the_parameters_to_the_operators_broker(fluxo, settings):
    handover = {"task": "shop.book", "queue": "looks"}
    assert "FLUXO_TASK_BROKER_URL" in run_step(fluxo, "celery_task", handover)["error"]

    settings.FLUXO_TASK_BROKER_URL = settings.REDIS_URL
    step = run_step(fluxo, "celery_task", handover, {"price": 1.5})
    with Connection(settings.REDIS_URL) as broker:
        message = broker.SimpleQueue("looks").get(timeout=30)
    assert (message.headers["task"], message.headers["id"]) == ("shop.book", step["output"]["task_id"])
    assert message.payload[1] == {"Data": {"price": 1.5}}
    with pytest.raises(CommandError, match="your own app"):
        run_step(fluxo, "celery_task", {"task": "fluxo.prune"})
