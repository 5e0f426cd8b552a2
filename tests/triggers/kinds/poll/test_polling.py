import pytest
from django.core.management import CommandError

from tests.support.polled_api import query_of
from tests.support.receiver import Receiver
from triggers.kinds.poll import source


def page(*ids, next=None):
    return 200, [{"id": n} for n in ids], {"Link": f'<{next}>; rel="next"'} if next else {}


def test_a_poll_that_fails_on_page_three_loses_and_repeats_nothing(api, receiver):
    api.apply(receiver.url, query={"since": "{Cursor}"}, cursor="{Item.id}")
    receiver.replies = [page(4, 3)]
    assert api.fired() == [] and api.cursor() == 4
    newest_first = [page(10, 9, next="?p=2"), page(8, 7, next="?p=3")]
    receiver.replies = [*newest_first, (503, b"Back soon")]
    assert 'Page 3: 127.0.0.1 responded with 503: "Back soon"' in api.failure()
    assert api.cursor() == 4
    receiver.replies = [*newest_first, page(6, 5, 4)]
    api.fired()
    assert api.started() == ["10", "9", "8", "7", "6", "5"] and api.cursor() == 10
    assert [request.path for request in receiver.requests] == ["/", *["/?since=4", "/?p=2", "/?p=3"] * 2]
    assert "duplicate" not in api.fluxo.verdicts()


def test_a_new_version_fires_again_and_an_old_one_does_not(api, receiver, fluxo):
    api.apply(receiver.url, version="{Item.v}")
    for versions, fired in [([1], []), ([2, 1], ["a@2"]), ([1, 2], []), ([3, 3], ["a@3"])]:
        receiver.default = 200, [{"id": "a", "v": v} for v in versions]
        assert api.fired() == fired
    asked = fluxo.get("explain", event="a")
    assert (asked["match"], asked["event"]) == ("exact", fluxo.events(id="a@3")[0]["key"])
    assert fluxo.get("explain", event="A")["match"] == "none"


@pytest.mark.once
@pytest.mark.parametrize(
    ("values", "highest"),
    [
        (["9", "10", None], "10"),
        ([12345678901234567891, 12345678901234567890], 12345678901234567891),
        (["2027-01-04T12:00:00+02:00", "2027-01-04T11:00:00Z"], "2027-01-04T11:00:00Z"),
        (["a&b=/#", "a"], "a&b=/#"),
    ],
)
def test_the_highest_cursor_goes_back_as_it_came_and_never_falls(api, receiver, values, highest):
    api.apply(f"{receiver.url}/?since={{Cursor}}", cursor="{Item.at}")
    for listed in (values, values[:1], []):
        receiver.default = 200, [{"id": n, "at": value} for n, value in enumerate(listed)]
        api.fired()
    assert [query_of(request) for request in receiver.requests] == [
        {"since": ""},
        *[{"since": str(highest)}] * 2,
    ]


@pytest.mark.once
def test_paging_through_the_body_and_through_a_response_header(api, receiver):
    body = {"query": "q", "variables": {"first": 2, "after": None}}
    after = {"variables": {"after": "{Page.end}"}}
    api.apply(receiver.url, json=body, list="{Page.nodes}", id="{Item}", next_json=after, start="all")
    receiver.replies = [(200, {"nodes": ["a", "b"], "end": "x"}), (200, {"nodes": [0], "end": None})]
    assert api.fired() == ["a", "b", "0"]
    assert [(each.method, each.json["variables"]) for each in receiver.requests] == [
        ("POST", {"first": 2, "after": None}),
        ("POST", {"first": 2, "after": "x"}),
    ]
    api.apply(
        f"{receiver.url}/?page=1&a=%2C", next_query={"page": "{Response.headers.x-next-page}"}, start="all"
    )
    receiver.replies = [(200, [{"id": 1}], {"X-Next-Page": "2"}), (200, [{"id": 2}], {"X-Next-Page": ""})]
    assert api.fired() == ["1", "2"] and receiver.requests[-1].path == "/?a=%2C&page=2"


@pytest.mark.once
def test_paging_goes_past_an_empty_page_and_ends_at_a_repeat_or_the_limit(api, receiver, monkeypatch):
    api.apply(f"{receiver.url}/v1/items", query={"a": 1, "b": 2}, start="all")
    receiver.replies = [page(1, next="more"), page(next="/v2"), page(2, next="/v1/items?b=2&a=1")]
    assert api.fired() == ["1", "2"]
    assert [request.path for request in receiver.requests] == ["/v1/items?a=1&b=2", "/v1/more", "/v2"]
    monkeypatch.setattr(source, "MAX_PAGES", 5)
    receiver.default = lambda *_: page(next=f"?p={len(receiver.requests)}")
    assert "still a next page after 5" in api.failure() and len(receiver.requests) == 3 + 5


@pytest.mark.once
def test_a_bad_page_names_its_cause_and_moves_no_cursor(api, receiver):
    api.apply(
        receiver.url, list="{Page.data}", next="{Page.next}", cursor="{Item.id}", max_response_size="2KB"
    )
    port = receiver.server_port
    with Receiver() as other:
        for reply, cause in [
            (
                (200, b"<html>Sign in</html>", {"Content-Type": "text/html"}),
                '("text/html") is not JSON: "<html>Sign',
            ),
            ((200, b'{"data": [{"id": 1}'), "is not JSON"),
            ((200, b""), "is not JSON: it is empty"),
            ((200, b"[" * 100 + b"]" * 100), "nested deeper"),
            ((200, {"data": ["x" * 3000]}), "larger than 2KB"),
            ((200, {"error": "quota"}), '{Page.data}, is missing. The response is {"error":"quota"}'),
            ((200, {"data": {}, "rows": []}), "is not a list. Did you mean `list: {Page.rows}`?"),
            ((200, {"data": [], "next": 3}), "use next_query"),
            ((200, {"data": [], "next": other.url}), f"The next page is at {other.url}, and a poll stays at"),
            ((200, {"data": [], "next": f"//localhost:{port}/"}), "a poll stays at"),
            ((200, {"data": [], "next": f"https://127.0.0.1:{port}/"}), "a poll stays at"),
            ((200, {"data": [], "next": "mailto:a"}), "not an HTTP URL"),
            ((302, b"", {"Location": other.url}), "redirects to another host"),
            ((401, {}), "It may need a credential"),
        ]:
            receiver.replies = [(200, {"data": [{"id": 9}], "next": "?p=2"}), reply]
            said = api.failure()
            assert "Page 2: " in said and cause in said
        assert api.cursor() is None and other.requests == []


@pytest.mark.once
def test_an_item_without_an_id_gets_one_error_and_holds_up_no_other(api, receiver):
    api.apply(receiver.url, start="all", cursor="{Item.at}")
    receiver.default = 200, [{"key": 1, "at": 9}]
    assert 'It has no id: {Item.id} is missing or empty. Its keys are "key", "at".' in api.failure()
    receiver.default = 200, [{"key": 1, "at": 9}, {"id": 2, "at": 5}]
    assert api.fired() == ["2"] and api.cursor() == 5
    receiver.default = 200, [{"key": 1, "at": 9}, "text"]
    assert api.fired() == []
    assert [("has no id" in each["reason"], each["item"]) for each in api.fluxo.events(verdict="error")] == [
        (True, {"key": 1, "at": 9}),
        (True, "text"),
    ]


@pytest.mark.once
def test_a_preview_shows_the_next_poll_and_changes_nothing(api, receiver):
    api.apply(receiver.url, cursor="{Item.id}")
    receiver.replies = [page(1)]
    api.fired()
    receiver.replies = [page(1, 2, next="?p=2"), page(3)] * 3
    previewed = api.fluxo.post("triggers/api/test", {})
    assert [(each["item"], each["verdict"]) for each in previewed["events"]] == [
        ({"id": 2}, "started"),
        ({"id": 3}, "started"),
    ]
    assert api.cursor() == 1 and api.fired() == ["2", "3"]


@pytest.mark.once
def test_a_new_secret_keeps_the_state_and_shows_nowhere_but_another_query_primes_anew(api, receiver):
    def apply(key, **query):
        sections = {
            "credentials": {"key": {"type": "secret", "value": key}},
            "environments": {"Production": {"variables": {"key": {"credential": "key"}}}},
        }
        api.apply(receiver.url, query={"key": "{Env.key}", **query}, sections=sections)

    apply("first-secret")
    receiver.replies = [page(1), page(1, 2), page(1, 2, 3), lambda request, _: (403, {"url": request.path})]
    api.fired()
    apply("second-secret")
    assert api.fired() == ["2"]
    apply("second-secret", status="all")
    assert api.fired() == []
    assert "/?key=********&status=all" in api.failure()


@pytest.mark.once
def test_a_poll_with_more_pages_than_time_goes_on_where_it_was(api, receiver, monkeypatch):
    monkeypatch.setattr(source.ApiSource, "_is_late", lambda _: True)
    api.apply(receiver.url, start="all", cursor="{Item.id}")
    receiver.replies = [page(3, next="?p=2"), page(2, next="?p=3"), page(1, next="?p=2")]
    assert api.fired() == ["3", "2", "1"] and api.cursor() == 3
    assert [request.path for request in receiver.requests] == ["/", "/?p=2", "/?p=3"]


@pytest.mark.once
def test_settings_that_cannot_work_are_refused_on_saving(api):
    bound = {"credentials": {"key": {"type": "secret", "value": "v", "hosts": "erp.example.com"}}}
    for url, settings, words in [
        ("example.com", {}, "must start with http"),
        ("https://user:password@example.com", {}, "credential of type basic"),
        ("https://example.com/{Item.id}", {}, "with.url: {Item.id}"),
        ("https://example.com", {"id": "{Env.key}"}, "with.id: {Env.key}"),
        ("https://example.com", {"next": "{Page.a}", "next_query": {"a": 1}}, "either"),
        ("https://example.com", {"next_json": {"a": 1}}, "needs a map in `json`"),
        (
            "https://example.com",
            {"sections": bound, "trigger": {"credential": "key"}},
            "erp.example.com only",
        ),
    ]:
        with pytest.raises(CommandError) as refusal:
            api.apply(url, **settings)
        assert words in str(refusal.value)


def test_the_plan_warns_of_a_change_that_makes_it_prime_again(fluxo, receiver):
    def apply(*flags, path="a", **more):
        trigger = {
            "kind": "poll",
            "environment": "Production",
            "routes": [],
            "with": {"url": "{Env.api}", **more},
        }
        variables = {"Production": {"variables": {"api": f"{receiver.url}/{path}"}}}
        fluxo.apply(*flags, environments=variables, triggers={"list": trigger})
        return fluxo.stderr

    assert apply() == apply(query={"not": "polled yet"}) == apply() == ""
    receiver.default = page(1)
    fluxo.post("triggers/list/fire")
    fluxo.work()
    assert apply("--dry-run", headers={"Accept": "*/*"}) == ""
    for change in ({"query": {"state": "open"}}, {"path": "b"}):
        assert "list read another source, so it starts afresh. Its next poll only primes" in apply(
            "--dry-run", **change
        )
    assert "its next poll fires everything" in apply(path="b", start="all")
