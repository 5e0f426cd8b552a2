import gzip
from ipaddress import ip_network

import pytest

from fluxo import outbound
from tests.support.receiver import Receiver


@pytest.fixture(autouse=True)
def _no_kept_connections():
    outbound.http.pools().clear()


def test_the_url_check_lets_only_public_addresses_through(settings):
    settings.FLUXO_ALLOW_NETWORKS = []
    private = [
        "127.0.0.1",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
    ]
    private += ["::1", "::", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"]
    assert [ip for ip in private if outbound.is_allowed(ip)] == []
    assert outbound.is_allowed("93.184.216.34") and outbound.is_allowed("2606:2800:220:1::1")

    settings.FLUXO_ALLOW_NETWORKS = [ip_network("10.1.0.0/16")]
    assert outbound.is_allowed("10.1.2.3") and not outbound.is_allowed("10.2.0.1")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
def test_loopback_is_refused_however_it_is_spelled(settings, receiver, host):
    settings.FLUXO_ALLOW_NETWORKS = []
    with pytest.raises(outbound.OutboundError, match="FLUXO_ALLOW_NETWORKS") as caught:
        outbound.request("GET", f"http://{host}:{receiver.server_port}/")
    assert not caught.value.transient and receiver.requests == []


def test_a_redirect_is_checked_too(receiver):
    with Receiver("127.0.0.2") as forbidden:
        receiver.default = (302, b"", {"Location": forbidden.url})
        with pytest.raises(outbound.OutboundError, match="private address"):
            outbound.request("GET", receiver.url)
        assert forbidden.requests == []


def test_headers_follow_a_redirect_on_the_same_host_only(receiver):
    with Receiver() as other:
        receiver.replies = [(307, b"", {"Location": "/next"}), (307, b"", {"Location": other.url})]
        outbound.request("POST", receiver.url, headers={"X-Key": "secret"}, body=b"data")
        assert receiver.requests[1].headers["X-Key"] == "secret"
        assert (other.requests[0].headers["X-Key"], other.requests[0].body) == (None, b"data")


@pytest.mark.parametrize("opening", [b"", b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_the_deadline_ends_silence_and_dripping_also_on_a_kept_connection(receiver, opening):
    def drip(request, stream):
        stream.write(opening)
        while not receiver.closing.wait(0.05):
            stream.write(b"x" * bool(opening))

    receiver.replies = [(200, {}), drip]
    outbound.request("GET", receiver.url)
    with pytest.raises(outbound.OutboundError, match="did not answer in full") as caught:
        outbound.request("GET", receiver.url, timeout=0.3)
    assert caught.value.transient


def test_the_cap_counts_the_response_after_unpacking(receiver):
    receiver.default = (200, gzip.compress(b"0" * 5_000_000), {"Content-Encoding": "gzip"})
    with pytest.raises(outbound.OutboundError, match="larger than 1MB"):
        outbound.request("GET", receiver.url)
