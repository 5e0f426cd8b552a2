"""The crash tests and the drill count on the receiver to record whole requests only."""

import socket

import pytest


@pytest.mark.once
@pytest.mark.parametrize(("sent", "recorded"), [(b"", []), (b'{"n"', []), (b'{"n":1}', [{"n": 1}])])
def test_a_request_counts_once_its_whole_body_has_come(receiver, sent, recorded):
    with socket.create_connection(receiver.server_address) as sender:
        sender.sendall(b"POST / HTTP/1.1\r\nContent-Length: 7\r\n\r\n" + sent)
        sender.shutdown(socket.SHUT_WR)
        with sender.makefile("rb") as stream:
            response = stream.read()

    assert [request.json for request in receiver.requests] == recorded
    assert response.startswith(b"HTTP/1.1 200") == bool(recorded)
