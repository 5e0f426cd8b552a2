import random

import pytest

pytestmark = pytest.mark.once


def dated(name, date):
    return {"guid": name, "title": name, "pubDate": date}


def test_the_first_poll_primes_and_a_new_item_fires_once(site, fluxo):
    site.apply()
    site.publish("b", "a")
    site.publish("c", "b", "a")
    site.publish("c", "b", "a")
    assert fluxo.verdicts() == ["primed", "primed", "started"]
    assert site.titles() == ["c"] and site.state()["last_item"] == "c"


def test_dates_give_the_order_but_never_decide_what_is_new(site):
    site.apply()
    site.publish(known := dated("known", "Mon, 04 Jan 2027 10:00:00 GMT"))
    site.publish(
        dated("last year", "Sun, 04 Jan 2026 10:00:00 GMT"),
        dated("tomorrow", "Tue, 05 Jan 2027 10:00:00 GMT"),
        dated("soon", "soon"),
        "undated",
        known,
    )
    site.publish(dated("today", "Mon, 04 Jan 2027 11:00:00 GMT"), known)
    assert site.titles() == ["last year", "undated", "soon", "tomorrow", "today"]


@pytest.mark.parametrize(
    "entry",
    [
        lambda name: {"title": name, "link": f"https://example.com/{name}"},
        lambda name: {"title": name},
        lambda name: {"title": name, "guid": "same", "link": f"https://example.com/{name}"},
        lambda name: {"title": name, "guid": "same", "link": "https://example.com/"},
    ],
    ids=["no id", "no id or link", "one id", "one id and one link"],
)
def test_identity_falls_back_to_the_link_and_then_the_content(site, fluxo, entry):
    site.apply()
    for names in ("a", "ba", "cba", "d", "a"):
        site.publish(*map(entry, names))
    assert site.titles() == ["b", "c", "d"] and len(fluxo.events()) == 4


def test_equal_texts_are_told_apart_by_date_but_a_rewritten_date_alone_is_nothing_new(site):
    def report(title, day):
        return {"title": title, "pubDate": f"2027-01-0{day}T06:00:00Z"}

    site.apply()
    site.publish(report("Backup done", 1), report("About", 1))
    site.publish(report("Backup done", 2), report("Backup done", 1), report("About", 2))
    assert [(item["title"], item["published"]) for item in site.items()] == [
        ("Backup done", "2027-01-02T06:00:00Z")
    ]


def test_an_edited_item_and_one_listed_twice_fire_once(site, fluxo):
    site.apply(start="all")
    site.publish("a", "a", {"link": "https://example.com/b", "title": "b"})
    site.publish({"guid": "a", "title": "edited"}, {"link": "https://example.com/b", "title": "edited too"})
    assert site.titles() == ["b", "a"] and len(fluxo.events()) == 2


def test_nothing_old_fires_however_items_vanish_and_return(site, fluxo):
    site.apply()
    site.publish("2", "1", "0")
    chance, seen, expected = random.Random(4), {"0", "1", "2"}, []
    for names in (
        ["1", "0"],
        [],
        ["2"],
        *(chance.sample("0123456789", chance.randrange(5)) for _ in range(12)),
    ):
        site.publish(*names)
        expected += [name for name in reversed(names) if name not in seen]
        seen.update(names)
    assert site.titles() == expected and len(fluxo.events()) == len(seen)


def test_items_beyond_max_items_fire_oldest_first_though_the_server_says_304_or_drops_them(site):
    site.apply(max_items=2)
    site.publish()
    site.publish(*"edcba", ETag='"1"')
    assert site.titles() == ["a", "b"] and site.state()["waiting"] == 3
    site.response(b"", 304)
    assert site.titles() == ["a", "b", "c", "d"]
    site.publish("f")
    assert site.titles() == [*"abcdef"]


def test_another_url_primes_anew_and_another_token_in_it_does_not(site, fluxo):
    def apply(path, token):
        sections = {
            "credentials": {"token": {"type": "secret", "value": token}},
            "environments": {"Production": {"variables": {"token": {"credential": "token"}}}},
        }
        site.apply(sections, url=site.url + path + "?token={Env.token}")

    apply("", "first-secret")
    site.publish("a")
    apply("", "second-secret")
    site.publish("b", "a")
    assert site.server.requests[-1].path == "/feed?token=second-secret"
    apply("/sport", "second-secret")
    assert "The source has changed" in site.publish("c", "b", "a")["said"]
    assert site.titles() == ["b"] and "second-secret" not in str([site.state(), fluxo.trigger_runs()])
