"""Against a real Dovecot."""

import socket
import threading
from contextlib import suppress

import pytest
from django.core.management import CommandError

from fluxo.core.catalog import catalog
from fluxo.core.credentials.types import credential_types
from fluxo.core.credentials.vault import CredentialError
from tests.support import dovecot as dovecots
from tests.support.mailboxes import letter
from triggers.kinds.mail import imap as imap_kind


def try_connection(imap):
    opened = catalog(imap.fluxo.organization.pk).credential("box", "Production")
    return credential_types[opened.type].test(opened)


def test_a_fetch_that_fails_once_loses_and_repeats_nothing(imap):
    imap.primed()
    imap.add("ten", "eleven", "twelve")
    imap.apply(max_items=1)
    imap.poll()
    [eleven] = [path for path in imap.box.maildir.glob("[nc]*/*") if b"eleven" in path.read_bytes()]
    eleven.chmod(0)
    imap.apply()
    assert imap.poll()["status"] == "failed"
    assert imap.started() == ["ten"]
    eleven.chmod(0o600)
    imap.poll()
    imap.poll()
    assert imap.started() == ["ten", "eleven", "twelve"]
    assert imap.health() == "ok"


@pytest.mark.once
def test_the_last_message_is_not_new_when_a_later_one_came_and_went(imap):
    imap.primed()
    imap.poll("kept")
    imap.add("gone")
    imap.box.delete("gone")
    assert imap.poll()["log"] == "Nothing new."


def test_after_a_rebuild_only_the_new_message_fires_and_one_that_waited_still_does(imap):
    twin = letter("twin", Message_ID=None)
    imap.add("old", twin)
    imap.primed(max_items=1)
    imap.poll("fired", "waited")
    imap.apply()
    imap.box.rebuild(letter("new"), letter("waited"), twin, letter("fired"))
    assert "UIDVALIDITY" in imap.poll()["log"]
    assert imap.started() == ["fired", "waited", "new"]
    imap.poll("old", twin)  # the restore was not finished, and the twin comes a second time
    assert imap.started() == ["fired", "waited", "new", "twin"]


@pytest.mark.once
def test_mail_stays_unread_and_equal_message_ids_do_not_hide_each_other(imap):
    imap.primed()
    imap.poll("same", "same")
    assert imap.started() == ["same", "same"]
    with imap.box.client() as client:
        client.select_folder("INBOX")
        assert len(client.search("UNSEEN")) == 2


@pytest.mark.once
def test_mail_that_comes_while_priming_is_cut_short_is_new(imap, monkeypatch):
    monkeypatch.setattr(imap_kind, "_PAGE", 2)
    monkeypatch.setattr(imap_kind, "_SEARCHED_AT_ONCE", 2)
    imap.add(*"abcde")
    [last] = [path for path in imap.box.maildir.glob("[nc]*/*") if b"Subject: e" in path.read_bytes()]
    last.chmod(0)
    imap.apply()
    assert imap.poll()["status"] == "failed"
    last.chmod(0o600)
    imap.poll("new")
    assert imap.fluxo.verdicts() == ["primed"] * 5 + ["started"]


@pytest.mark.once
def test_a_wrong_password_says_so_and_correcting_it_keeps_the_state(imap):
    imap.primed()
    imap.credential["password"] = "a-wrong-password"
    imap.apply()
    log = imap.poll("meanwhile")["log"]
    assert "refused to sign in" in log and "reconnect" in log and "a-wrong-password" not in log
    assert imap.health() == "failing"
    imap.credential["password"] = dovecots.PASSWORD
    imap.apply()
    imap.poll()
    assert imap.started() == ["meanwhile"]
    assert "Messages in INBOX: 1." in try_connection(imap)


@pytest.mark.once
@pytest.mark.parametrize("security", ["tls", "starttls"])
def test_encryption_needs_a_trusted_certificate(imap, dovecot, monkeypatch, security):
    imap.credential |= {"security": security, "port": dovecot.tls_port if security == "tls" else dovecot.port}
    imap.credential |= {"username": dovecots.ODD_USER, "password": dovecots.ODD_PASSWORD}
    imap.apply()
    with pytest.raises(CredentialError, match="is not trusted"):
        try_connection(imap)
    monkeypatch.setenv("SSL_CERT_FILE", str(dovecot.certificate))
    assert "Signed in" in try_connection(imap)


@pytest.mark.once
def test_a_credential_goes_only_where_it_may(imap, settings):
    imap.credential["hosts"] = ["mail.example.com"]
    imap.apply()
    assert "may not be sent to 127.0.0.1" in imap.poll()["log"]
    imap.credential |= {"hosts": [], "security": "tls"}
    imap.apply()
    assert "does not speak TLS" in imap.poll()["log"]
    settings.FLUXO_ALLOW_NETWORKS = []
    assert "FLUXO_ALLOW_NETWORKS" in imap.poll()["log"]
    imap.credential["username"] = "ann\r\nbob"
    with pytest.raises(CommandError, match="line break"):
        imap.apply()


@pytest.mark.once
def test_oauth_signs_in_and_replaces_a_token_that_is_refused(imap, dovecot, providers, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(dovecot.certificate))
    monkeypatch.setenv("FLUXO_PROVIDER_IMAP", f"127.0.0.1:{dovecot.tls_port}")
    providers.fail("/token", (200, {"access_token": "withdrawn", "expires_in": 3600}))
    providers.fail("/token", (200, {"access_token": dovecots.PASSWORD, "expires_in": 3600}))
    imap.credential = providers.credential("microsoft", account=imap.box.username, use_for="imap")
    imap.primed()
    imap.poll("by token")
    assert imap.started() == ["by token"]
    assert len(providers.requests) == 2 and b"IMAP.AccessAsUser.All" in providers.requests[0].body


@pytest.mark.once
def test_the_deadline_ends_a_poll_of_a_server_that_drips(imap, settings):
    def drip(listener):
        with suppress(OSError), listener.accept()[0] as connection:
            while not done.wait(0.05):
                connection.sendall(b"*")

    done, real_port = threading.Event(), imap.credential["port"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=(listener,), daemon=True).start()
        imap.credential["port"], settings.FLUXO_POLL_SECONDS = listener.getsockname()[1], 0.5
        imap.apply()
        log = imap.poll()["log"]
        done.set()
    assert "did not end within 0.5 s" in log
    imap.credential["port"], settings.FLUXO_POLL_SECONDS = real_port, 60
    imap.primed()
