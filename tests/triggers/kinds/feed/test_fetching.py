import gzip
from base64 import b64encode

import pytest
from django.core.management import CommandError

from tests.support.receiver import Receiver

pytestmark = pytest.mark.once
MONDAY = "Mon, 04 Jan 2021 10:00:00 GMT"


def test_validators_are_echoed_and_304_is_a_quiet_success(site):
    site.apply()
    site.publish("a", ETag='W/"1"', Last_Modified=MONDAY)
    poll = site.response(b"", 304)
    sent = site.server.requests[-1].headers
    assert (sent["If-None-Match"], sent["If-Modified-Since"]) == ('W/"1"', MONDAY)
    assert (poll["status"], poll["said"]) == ("succeeded", "Nothing new.")


def test_a_feed_that_changed_in_the_second_of_the_request_is_fetched_in_full_again(site):
    def response(request, stream):
        stream.write(
            f"HTTP/1.0 200 OK\r\nDate: {MONDAY}\r\nLast-Modified: {MONDAY}\r\n\r\n".encode() + site.rss()
        )

    site.apply()
    site.server.default = response
    assert [site.poll()["status"] for _ in range(2)] == ["succeeded"] * 2
    assert "If-Modified-Since" not in site.server.requests[-1].headers


def test_a_permanent_move_is_remembered_and_keeps_relative_ids(site):
    site.apply()
    site.publish("posts/1")
    site.server.replies = [(302, b"", {"Location": "/for-now"})]
    site.publish("posts/1")
    site.server.replies = [(301, b"", {"Location": "/new/feed"})]
    site.publish({"guid": "posts/2", "link": "2.html"}, "posts/1")
    site.poll()
    site.server.replies = [(404, b"")]
    site.poll()
    site.poll()
    paths = [request.path for request in site.server.requests]
    assert paths == ["/feed", "/feed", "/for-now", "/feed", *["/new/feed"] * 3, "/feed", "/feed"]
    assert [(item["id"], item["link"]) for item in site.items()] == [
        ("posts/2", f"{site.server.url}/new/2.html")
    ]


def test_a_response_that_is_no_whole_feed_fails_and_primes_nothing(site, fluxo):
    site.apply()
    entity = b'<!DOCTYPE rss [\n<!ENTITY a "' + b"x" * 10_000 + b'">\n]>\n'
    for body, status, headers, said in [
        (b"", 500, {}, "answered 500."),
        (b"", 304, {}, "answered 304."),
        (b"", 401, {}, "may need a credential"),
        (b"", 410, {}, "gone for good"),
        (b"", 200, {}, "is empty"),
        (b"<html><body>Sign in</body></html>", 200, {"Content_Type": "text/html"}, "a web page"),
        (__file__.encode(), 200, {}, "not an RSS"),
        (b'{"error": 1}', 200, {}, "not an RSS"),
        (b'{"version": "1", "items": [{"id"', 200, {}, "not valid JSON"),
        (site.rss("b", "a")[:-40], 200, {"ETag": "cut"}, "breaks off"),
        (entity + site.rss("@").replace(b"@", b"&a;" * 20_000), 200, {}, "entities"),
        (gzip.compress(b" " * (20 * 1024**2 + 1), 1), 200, {"Content_Encoding": "gzip"}, "larger than 20MB"),
    ]:
        poll = site.response(body, status, **headers)
        assert poll["status"] == "failed" and said in poll["said"]
    assert fluxo.get("triggers/news")["health"] == "failing"
    site.publish("b", "a")
    assert "If-None-Match" not in site.server.requests[-1].headers
    assert fluxo.verdicts() == ["primed"] * 2 and fluxo.get("triggers/news")["health"] == "ok"


@pytest.mark.parametrize("drips", [False, True])
def test_a_silent_or_dripping_server_meets_the_deadline_and_the_next_poll_happens(site, settings, drips):
    def stall(request, stream):
        stream.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n" if drips else b"")
        while not site.server.closing.wait(0.05):
            stream.write(b" " if drips else b"")

    site.apply(start="all")
    site.server.replies, settings.FLUXO_POLL_SECONDS = [stall], 0.5
    poll = site.poll()
    assert (poll["status"], poll["said"]) == ("failed", "The poll did not end within 0.5 s.")
    settings.FLUXO_POLL_SECONDS = 300
    site.publish("a")
    assert site.titles() == ["a"]


def test_retry_after_holds_off_scheduled_polls(site, fluxo, clock):
    site.server.replies, site.server.default = [(429, b"", {"Retry-After": 150})], (200, site.rss())
    site.apply(trigger={"schedule": {"every": "1m"}})
    counts = []
    for _ in range(4):
        fluxo.work("looks")
        counts.append(len(site.server.requests))
        clock.live(minutes=1)
        fluxo.tick()
    assert counts == [1, 1, 1, 2]


def test_a_credential_goes_to_the_feed_and_follows_no_redirect_elsewhere(site):
    login = {"type": "basic", "username": "ann", "password": "pässword"}
    site.apply({"credentials": {"login": login}}, {"credential": "login"})
    site.publish("a")
    assert (
        site.server.requests[0].headers["Authorization"]
        == f"Basic {b64encode('ann:pässword'.encode()).decode()}"
    )
    site.apply(trigger={"credential": "key"})
    with Receiver() as other:
        assert "a secret does not follow" in site.response(b"", 302, Location=other.url)["said"]
    assert site.server.requests[1].headers["Authorization"] == "Bearer the-webhook-key" and not other.requests


def test_a_private_address_is_not_fetched_unless_allowed(site, settings):
    settings.FLUXO_ALLOW_NETWORKS = []
    site.apply()
    assert "FLUXO_ALLOW_NETWORKS" in site.poll()["said"] and not site.server.requests


def test_a_wrong_url_is_refused_on_saving(site):
    sections = {
        "credentials": {"token": {"type": "secret", "value": "hidden", "hosts": ["example.com"]}},
        "environments": {"Production": {"variables": {"token": {"credential": "token"}}}},
    }
    for url, trigger, said in [
        ("example.com/feed", {}, "must start with http"),
        (site.url.replace("//", "//ann:word@"), {}, "credential of type basic"),
        (site.url + "/{Item.id}", {}, "can read only Env"),
        ("{Env.nothing}", {}, "is missing"),
        (site.url + "/{Env.token}", {}, "may go to example.com only"),
        (site.url, {"credential": "token"}, "may go to example.com only"),
    ]:
        with pytest.raises(CommandError, match=said):
            site.apply(sections, trigger | {"schedule": {"every": "1h"}}, url=url)
