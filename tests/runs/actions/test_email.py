import base64
import email
import email.policy
import json
import os
import ssl
import subprocess
import sys

import pytest
from aiosmtpd.controller import Controller

from tests.support import servers
from tests.support.actions import run_step
from tests.support.certificates import write_certificate
from tests.support.documents import KEY
from tests.support.smtp import Mailbox, read
from tests.support.stack import ROOT

pytestmark = pytest.mark.once


def file(name, content_type, content):
    return {"name": name, "content_type": content_type, "content_base64": base64.b64encode(content).decode()}


FILE = file('a"b.txt', "text/plain", b"hello")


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


def test_names_and_copies_reach_their_headers_and_a_name_adds_no_recipient(fluxo, mailbox):
    settings = {
        "to": 'Zoë Müller <zoe@example.com>, "Doe, Jo" <jo@example.com>, {Data.name} <named@example.com>',
        "cc": ["{Data.cc}", "{Data.missing}"],
        "bcc": "hidden@example.com, zoe@example.com",
        "reply_to": "Help <help@bücher.example>",
        "subject": "Hi",
    }
    name = 'Eve <eve@example.com>, "X'
    step = run_step(fluxo, "email", settings, {"name": name, "cc": ["Ann <ann@example.com>"]})

    [envelope] = mailbox.envelopes
    everyone = [f"{each}@example.com" for each in ("zoe", "jo", "named", "ann", "hidden")]
    assert envelope.rcpt_tos == step["output"]["to"] == everyone and step["output"]["refused"] == []
    message = read(envelope)
    assert [each.display_name for each in message["To"].addresses] == ["Zoë Müller", "Doe, Jo", name]
    assert (message["Cc"], message["Reply-To"]) == (
        "Ann <ann@example.com>",
        "Help <help@xn--bcher-kva.example>",
    )
    assert b"hidden" not in envelope.content
    two = {"name": "", "cc": "a@example.com, B <b@example.com>"}
    assert "not one email address" in run_step(fluxo, "email", settings, two)["error"]


def test_only_a_transient_refusal_is_tried_again_and_only_for_its_recipient(fluxo, mailbox, clock):
    mailbox.refusals = {"gone@example.com": "550 No such user", "grey@example.com": "451 Greylisted"}
    settings = {"to": "ok@example.com, gone@example.com, grey@example.com", "subject": "Hi"}
    assert run_step(fluxo, "email", settings)["status"] == "retrying"
    del mailbox.refusals["grey@example.com"]
    clock.skip(minutes=1)
    fluxo.work()

    [run] = fluxo.runs()
    output = run["steps"][0]["output"]
    assert [each.rcpt_tos for each in mailbox.envelopes] == [["ok@example.com"], ["grey@example.com"]]
    assert (run["status"], output["to"]) == ("succeeded", ["ok@example.com", "grey@example.com"])
    assert output["refused"] == ["gone@example.com"] and mailbox.asked.count("gone@example.com") == 1
    page = fluxo.member("ann", "manage").get(f"/admin/runs/run/{run['key']}/", follow=True)
    assert "<strong>gone@example.com</strong> was refused." in page.text and "No such user" in page.text
    assert "1 partly refused" in page.text and "&quot;subject&quot;" in page.text


def test_mail_that_reached_somebody_succeeds_when_its_attempts_run_out(fluxo, mailbox, clock):
    mailbox.refusals = {"full@example.com": "452 Full"}
    run_step(fluxo, "email", {"to": "ok@example.com, full@example.com", "subject": "Hi"})
    for _ in range(3):
        clock.skip(hours=1)
        fluxo.work()
    [step] = fluxo.runs()[0]["steps"]
    assert (step["status"], step["attempts"], len(mailbox.envelopes)) == ("succeeded", 4, 1)
    assert step["output"]["refused"] == ["full@example.com"]


def test_mail_that_nobody_took_fails_and_can_be_retried(fluxo, mailbox):
    mailbox.refusals = {"a@example.com": "550 No such user"}
    step = run_step(fluxo, "email", {"to": "a@example.com", "subject": "Hi"})
    assert (step["status"], step["error"]) == ("failed", "The mail server answered 550: No such user")
    mailbox.refusals = {}
    fluxo.post(f"runs/{fluxo.runs()[0]['key']}/retry")
    fluxo.work()
    assert fluxo.runs()[0]["steps"][0]["output"]["to"] == ["a@example.com"]


def test_every_attachment_arrives_byte_for_byte(fluxo, mailbox):
    files = [
        ("status", "message/delivery-status", b"Reporting-MTA: dns; x\r\n\r\nAction: failed\r\n"),
        ("sent.eml", "message/rfc822", b"Subject:  odd\n\nFrom here\xff\n.\n"),
        ("whole", "multipart/mixed", b"--x--"),
        ("wide.txt", "text/plain", "a\r\nb\n".encode("utf-16-le")),
        ("één €.csv", "text/csv", "é\nb\rc".encode()),
        ("old.txt", "text/plain; charset=ISO-8859-15", b"\xa4"),
        ("empty.pdf", "application/pdf", b""),
    ]
    settings = {"to": "a@example.com", "subject": "Hi", "attachments": "{Data.files}"}
    run_step(fluxo, "email", settings, {"files": [file(*each) for each in files]})

    parts = list(read(mailbox.envelopes[0]).iter_parts())
    assert [(part.get_filename(), part.get_payload(decode=True)) for part in parts] == [
        (name, content) for name, _, content in files
    ]
    assert (parts[4].get_content(), parts[5].get_content()) == ("é\nb\rc", "€")


def settings_from(url):
    wanted = "{name: value for name, value in vars(settings).items() if name.startswith('EMAIL_')}"
    code = f"import json; from fluxo import settings; print(json.dumps({wanted}))"
    return json.loads(
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"EMAIL_URL": url})
    )


@pytest.mark.parametrize(("port", "tls"), [(465, "ssl_context"), (587, "tls_context")])
def test_smtps_is_implicit_tls_on_port_465_and_starttls_elsewhere(
    fluxo, settings, monkeypatch, tmp_path, port, tls
):
    write_certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    how = {tls: context, "require_starttls": port != 465}
    server = Controller(Mailbox(), hostname="127.0.0.1", port=servers.free_port(), ready_timeout=60, **how)
    # Only root may listen on these ports, so the port is swapped once the URL has been read.
    for name, value in (settings_from(f"smtps://127.0.0.1:{port}") | {"EMAIL_PORT": server.port}).items():
        setattr(settings, name, value)
    mail = {"to": "a@example.com", "subject": "Sealed"}
    server.start()
    try:
        assert "CERTIFICATE_VERIFY_FAILED" in run_step(fluxo, "email", mail)["error"]
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
        assert run_step(fluxo, "email", mail)["status"] == "succeeded"
    finally:
        server.stop()
    assert {read(each)["Subject"] for each in server.handler.envelopes} == {"Sealed"}


def test_the_example_in_the_docs_mails_the_invoice_that_it_downloaded(fluxo, mailbox, receiver, monkeypatch):
    example = (ROOT / "docs/actions.md").read_text().split("```yaml\n")[1].partition("```")[0]
    monkeypatch.setenv("WEBHOOK_KEY", KEY)
    monkeypatch.setenv("PORTAL_PASSWORD", "open sesame")
    fluxo.org, pdf = "shop", b"%PDF\0\xff"
    fluxo.apply_text(example.replace("https://portal.example.com", receiver.url))
    receiver.replies = [
        (302, b"", {"Location": "/", "Set-Cookie": "session=abcdef"}),
        (200, pdf, {"Content-Type": "application/pdf"}),
    ]
    fluxo.call({"id": "A-1", "name": "Zoë", "email": "zoe@example.com", "lines": [{"sku": "R1"}]}, "shipped")
    fluxo.work()

    _, invoice, archive = receiver.requests
    assert (invoice.path, invoice.headers["Cookie"]) == ("/invoices?order=A-1&format=pdf", "session=abcdef")
    first, second = (part.get_payload(decode=True) for part in read(mailbox.envelopes[0]).iter_parts())
    assert pdf in archive.body and (first, second.split()) == (pdf, [b"sku", b"R1"])
