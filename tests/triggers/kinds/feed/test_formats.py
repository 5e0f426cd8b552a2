import html
import json
from datetime import datetime

import pytest

pytestmark = pytest.mark.once

ITEM = {
    "id": "7",
    "title": "Fish & <chips>",
    "link": "https://example.com/7",
    "summary": "Short",
    "content": "<p>Long</p>",
    "author": "Zoë",
    "published": "2027-01-04T11:00:00Z",
    "categories": ["food"],
    "enclosures": [{"url": "https://example.com/7.mp3", "content_type": "audio/mpeg", "size": 12}],
    "content_omitted": None,
}
RSS = """<rss version="2.0" xmlns:content="http://purl.org/rss/1.0/modules/content/"><channel><item>
<guid>7</guid><title>Fish &amp; &lt;chips&gt;</title><link>https://example.com/7</link>
<description>Short</description><content:encoded><![CDATA[<p>Long</p><script>x</script>]]></content:encoded>
<author>zoe@example.com (Zoë)</author><pubDate>Mon, 04 Jan 2027 12:00:00 +0100</pubDate><category>food</category>
<enclosure url="https://example.com/7.mp3" type="audio/mpeg" length="12"/></item></channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:x="urn:x"><entry><id>7</id>
<title type="html">&lt;b&gt;Fish&lt;/b&gt; &amp;amp; &amp;lt;chips&amp;gt;</title><link href="https://example.com/7"/>
<summary>Short</summary><content type="html">&lt;p&gt;Long&lt;/p&gt;</content><author><name>Zoë</name></author>
<updated>2027-01-04T12:00:00+01:00</updated><category term="food"/>
<link rel="enclosure" href="https://example.com/7.mp3" type="audio/mpeg" length="12"/></entry></feed>"""
JSON = """{"version": "https://jsonfeed.org/version/1.1", "authors": [{"name": "Zoë"}], "items": [{"id": 7,
"title": "Fish & <chips>", "url": "https://example.com/7", "summary": "Short", "tags": ["food"],
"content_html": "<p>Long</p><script>x</script>", "date_published": "2027-01-04T12:00:00+01:00",
"attachments": [{"url": "https://example.com/7.mp3", "mime_type": "audio/mpeg", "size_in_bytes": 12}]}]}"""
LATIN = '<?xml version="1.0" encoding="ISO-8859-1"?>'


def test_every_format_and_encoding_gives_the_same_item(site):
    bodies = [
        (RSS.encode(), "application/rss+xml"),
        (RSS.encode("utf-8-sig"), "text/html"),
        (RSS.encode("utf-16"), "text/xml"),
        (RSS.encode("cp850"), "text/xml; charset=cp850"),
        (RSS.encode(), "text/xml; charset=nonsense"),
        (f"\r\n {LATIN}{RSS}<!-- cached -->".encode("latin-1"), "text/plain"),
        (ATOM.encode(), "application/atom+xml"),
        (JSON.encode(), "application/feed+json"),
        (JSON.encode("utf-8-sig"), "text/plain"),
    ]
    for number, (body, content_type) in enumerate(bodies):
        site.apply(url=f"{site.url}/{number}", start="all")
        site.response(body, Content_Type=content_type)
        assert site.items()[number:] == [ITEM], content_type


def test_one_odd_item_holds_up_no_other(site, fluxo):
    site.apply(start="all")
    odd = [{"title": "script", "link": "javascript:alert(1)"}, {"title": "bracket", "link": "http://["}, {}]
    body = site.rss("last", "half @", *odd, dated := {"title": "first", "pubDate": "0000-01-01T00:00:00Z"})
    site.response(body.replace(b"@", b"&#xD800;&#99999999999;"))
    assert site.titles() == [dated["title"], "bracket", "script", "half \ufffd\ufffd", "last"]
    assert {item["link"] for item in site.items()} == {None}
    assert [event["reason"] for event in fluxo.events(verdict="error")] == [
        "Not started: it could not be read. It has no id, link, title or content."
    ]


def test_json_fields_of_the_wrong_type_count_as_missing(site, fluxo):
    site.apply(start="all")
    items = [
        {"id": 2**63 + 1, "title": "nul \0 half \ud83d", "content_html": "<![x[ <a href='http://['>"},
        {
            "id": "a",
            "title": [],
            "tags": "x",
            "authors": 1,
            "attachments": [1, {}],
            "date_published": "0001-01-01T00:00+01:00",
        },
        "no item",
    ]
    site.response({"version": "1", "items": items})
    assert fluxo.verdicts() == ["error", "started", "started"]
    assert [(item["id"], item["title"]) for item in site.items()] == [
        ("a", None),
        (str(2**63 + 1), "nul \0 half ?"),
    ]


def test_large_content_is_left_out_with_the_reason(site):
    site.apply(start="all", max_content_size=10)
    site.response(RSS.encode())
    omitted = "The content passed max_content_size, 10B."
    assert site.items() == [ITEM | {"content": None, "content_omitted": omitted}]


def test_the_feeds_of_other_projects_give_their_titles_and_dates(site, fluxo, corpus):
    def plain(title):
        return html.unescape(title or "").strip()

    def second(date):
        return date and datetime.fromisoformat(date).replace(microsecond=0)

    wrong = []
    for name, case in json.loads((corpus / "feeds/expected.json").read_text()).items():
        site.apply(url=f"{site.url}/{name}", start="all")
        poll, expected = site.response((corpus / "feeds" / name).read_bytes()), case["expected"]
        items = [event["item"] for event in fluxo.events(trigger_run=poll["key"], verdict="started")]
        found = [plain(site.state()["cursor"].get("title")), sorted(plain(item["title"]) for item in items)]
        wanted = [plain(expected["title"]), sorted(map(plain, expected["item_titles"]))]
        if "item_dates" in expected:
            found.append({(plain(item["title"]), second(item["published"])) for item in items})
            wanted.append(
                set(
                    zip(map(plain, expected["item_titles"]), map(second, expected["item_dates"]), strict=True)
                )
            )
        if found != wanted or len(items) != expected["item_count"]:
            wrong.append((name, found, wanted))
    assert not wrong, "\n".join(map(str, wrong))


def test_a_feed_that_would_take_hours_to_parse_is_cut_off_and_the_next_is_read(site, settings):
    site.apply(start="all")
    settings.FLUXO_POLL_SECONDS = 1
    assert "within 1 s" in site.publish({"author": "a" * 2_000_000})["said"]
    settings.FLUXO_POLL_SECONDS = 300
    site.publish("a")
    assert site.titles() == ["a"]


def test_a_date_is_read_in_its_zone_or_is_null(site):
    dates = {
        "Mon, 04 Jan 2027 08:57 GMT+7": "01:57",
        "Mon, 04 Jan 2027 08:57:00 UTC-03:30": "12:27",
        "Mon, 04 Jan 2027 08:57:00 +05:30": "03:27",
        "Mon, 04 Jan 2027 08:57:00 GMT+0100 (CET)": "07:57",
        "Mon, 04 Jan 2027 08:57:00 EST": "13:57",
        "Mon, 04 Jan 2027 08:57:00": "08:57",
        "2027-01-04 08:57:00 GMT+7": "01:57",
        "2027-01-04T08:57:00Z": "08:57",
        "Mon, 04 Jan 2027 08:57:00 IST": None,
        "Mon, 04 Jan 2027 08:57:00 Asia/Bangkok": None,
    }
    site.apply(start="all")
    site.publish(*({"title": date, "pubDate": date} for date in dates))
    assert {item["title"]: item["published"] and item["published"][11:16] for item in site.items()} == dates
