"""IMAP servers with habits of their own, played by a relay in front of a real Dovecot."""

import re
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

pytestmark = pytest.mark.once


class _Relay(socketserver.StreamRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.real_port)) as real:
            threading.Thread(target=self.pass_back, args=(real,), daemon=True).start()
            earlier = []
            for line in self.rfile:
                tag, _, command = line.decode().partition(" ")
                if reply := self.server.interfere(command, earlier):
                    self.wfile.write(f"{tag} {reply}\r\n".encode())
                else:
                    real.sendall(line)
                earlier.append(command.split()[0])

    def pass_back(self, real):
        with suppress(OSError):
            while data := real.recv(65536):
                self.request.sendall(data)


@pytest.fixture
def relay(imap):
    """Its `interfere` gets each command and the earlier ones, and may reply in the server's place."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as server:
        server.real_port, server.interfere = imap.credential["port"], lambda *_: None
        imap.credential["port"] = server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def withholding(uids, reply):
    def interfere(command, earlier):
        asked = re.match(r"UID FETCH (\S+)", command)
        return reply if asked and uids & set(map(int, asked[1].split(","))) else None

    return interfere


@pytest.mark.parametrize("reply", ["NO Some messages could not be fetched", "OK Done"])
def test_a_message_that_cannot_be_fetched_gets_an_error_and_the_others_fire(imap, relay, reply):
    relay.interfere = withholding({2, 4}, reply)
    imap.primed()
    imap.poll("one", "damaged", "three")
    imap.poll("damaged and alone")
    assert imap.started() == ["one", "three"]
    assert [reason[-6:] for reason in imap.reasons("error")] == ["UID 2.", "UID 4."]


def test_a_server_that_gives_no_message_uses_up_none(imap, relay):
    imap.add("old")
    imap.primed()
    relay.interfere = withholding({1, 2}, "NO Internal error")
    assert imap.poll("new")["status"] == "failed"
    relay.interfere = lambda *_: None
    imap.poll()
    assert imap.started() == ["new"]


def test_a_server_that_wants_an_id_first_gets_it(imap, relay):
    relay.interfere = lambda command, earlier: (
        "EXAMINE" in command and "ID" not in earlier and "NO Unsafe Login"
    )
    imap.primed()
    imap.poll("hello")
    assert imap.started() == ["hello"]


def test_a_refusal_without_a_code_is_given_in_the_servers_words(imap, relay):
    relay.interfere = lambda command, _: command.startswith("LOGIN") and "NO Server busy, try later"
    imap.apply()
    log = imap.poll()["log"]
    assert "Server busy, try later" in log and "password" not in log and "econnect" not in log
