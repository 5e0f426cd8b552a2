"""The web process as a whole: slow callers, large requests, and a proxy in front."""

import base64
import gzip
import hmac
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import urllib3

from tests.support import nginx
from tests.support.documents import KEY, webhook, workflow
from tests.support.servers import wait_until

HOOK = "/organizations/acme/webhooks/hook"
SHARED = {"flow": workflow(several_triggers=True)}
BEARER = {"Authorization": f"Bearer {KEY}"}


@pytest.fixture
def few_open_files():
    """Lets processes start with the usual soft limit, and the test itself open all that it may."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= before[1] < 4096:
        pytest.skip("Needs a hard limit of 4,096 open files.")
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, before[1]))
    yield lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (4096, before[1]))
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def begin(stack, route, headers="Content-Length: 100", body=b"{"):
    connection = socket.create_connection(("127.0.0.1", stack.port), timeout=60)
    connection.sendall(f"POST {route} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode() + body)
    return connection


def status_of(connection):
    with connection:
        return int(connection.recv(12)[9:])


@pytest.mark.once
def test_2000_stalled_bodies_hold_up_nobody_and_get_408(stack, few_open_files):
    stack.apply(workflows={"flow": workflow()}, triggers={"hook": webhook()})
    assert stack.token
    stack.web()
    few_open_files()
    routes = [HOOK, "/sign-in", "/api/v1/organizations/acme/events/replay", "/healthz"]
    with ExitStack() as connections:
        stalled = [connections.enter_context(begin(stack, routes[n % 4])) for n in range(2000)]
        assert [stack.call({}).status, stack.status("/healthz"), stack.status("/sign-in")] == [200] * 3
        assert len(stack.all("runs")) == 1
        stalled[-1].setblocking(False)
        with pytest.raises(BlockingIOError):  # so the others were served while these still stalled
            stalled[-1].recv(1)
        stalled[-1].settimeout(60)
        assert {status_of(connection) for connection in stalled} == {408}
    assert "Refused with 408" in stack.all("trigger-runs")[-1]["log"][0]["message"]


def test_small_large_and_refused_calls_at_once_each_get_their_own_response(stack):
    stack.apply(workflows=SHARED, triggers={"hook": webhook(), "many": webhook(items="{Item}")})
    stack.web()
    calls = [({"n": n}, "hook") for n in range(30)]
    calls += [({"n": "x" * 200_000}, "hook"), ([0] * 60, "many"), ({}, "many"), ({}, "other")] * 2
    with ThreadPoolExecutor(len(calls)) as threads:
        responses = list(threads.map(lambda call: stack.call(*call), calls))
    assert [each.status for each in responses] == [200] * 30 + [200, 200, 400, 404] * 2
    items = {event["trigger_run"]: event["item"] for event in stack.all("events?trigger=hook")}
    assert [items[each.json()["key"]] for each in responses[:31]] == [data for data, _ in calls[:31]]
    assert len(stack.all("runs")) == 30 + 2 + 120

    padded = [
        stack.request("POST", HOOK, json=1, headers=BEARER | {"X-Pad": "p" * size})
        for size in (63_000, 66_000)
    ]
    assert [each.status for each in padded] == [200, 431]
    with begin(
        stack, HOOK, f"Authorization: Bearer {KEY}\r\nTransfer-Encoding: chunked", b"1\r\n1\r\n"
    ) as cut:
        cut.shutdown(socket.SHUT_WR)
        wait_until(lambda: "broke off" in str(stack.api("GET", "trigger-runs?limit=1")))


@pytest.mark.once
@pytest.mark.skipif(not nginx.PROGRAM, reason="Needs nginx: apt-get install nginx-light.")
def test_behind_nginx_signatures_uploads_and_downloads_work(stack):
    proxy = nginx.Nginx(stack.url).start()
    stack.env["FLUXO_PUBLIC_URL"] = proxy.url
    twilio = webhook(**{"with": {"auth": "twilio", "data_type": "form"}})
    stack.apply(
        channels={"shop": {"environment": "Production"}},
        workflows=SHARED,
        triggers={"hook": webhook(), "sms": twilio},
    )
    stack.up()
    stack.url = proxy.url

    route = "/organizations/acme/webhooks/sms?from=a%20b"
    signature = base64.b64encode(
        hmac.digest(KEY.encode(), f"{proxy.url}{route}BodyHi".encode(), "sha1")
    ).decode()
    signed = {"X-Twilio-Signature": signature}
    assert (
        stack.request("POST", route, fields={"Body": "Hi"}, encode_multipart=False, headers=signed).status
        == 200
    )
    packed = BEARER | {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    assert stack.request("POST", HOOK, body=iter([gzip.compress(b"[1]")]), headers=packed).status == 200
    assert [stack.call("x" * size).status for size in (2 * 1024**2, 11 * 1024**2)] == [200, 413]

    token, channel = {"Authorization": f"Bearer {stack.token}"}, "/api/v1/organizations/acme/channels/shop"
    rows = "id,note\n" + "".join(f"c{n},{'n' * 200}\n" for n in range(600))
    assert stack.request("POST", f"{channel}/imports", body=rows, headers=token).status == 202

    def exported():
        download = urllib3.request("GET", f"{proxy.url}{channel}/export", headers=token)
        assert download.headers["Transfer-Encoding"] == "chunked"
        return download.data.count(b"\n") == 601

    wait_until(exported)
    assert stack.status("/static/fluxo/console.css") == 200
    proxy.stop()
