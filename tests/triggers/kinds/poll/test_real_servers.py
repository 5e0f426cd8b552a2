"""Each common way of paging, against servers that others wrote."""

import pytest
import urllib3

from tests.support.polled_api import PolledApi
from tests.support.web_servers import Datasette, JsonServer

pytestmark = pytest.mark.once
SEVEN = [str(n) for n in range(1, 8)]


def test_datasette_by_link_header_url_token_and_cursor(fluxo):
    rows = ", ".join(f"({n}, '2027-01-0{n}T10:00:00+01:00')" for n in range(1, 8))
    script = f"CREATE TABLE orders (id INTEGER PRIMARY KEY, changed TEXT); INSERT INTO orders VALUES {rows}"
    ways = {
        "link": {"query": {"_size": 3, "_shape": "array"}, "list": "{Page}"},
        "url": {"next": "{Page.next_url}"},
        "token": {"next_query": {"_next": "{Page.next}"}},
        "cursor": {
            "query": {"_size": 3, "_shape": "objects", "changed__gte": "{Cursor}"},
            "cursor": "{Item.changed}",
            "version": "{Item.changed}",
        },
    }
    with Datasette(script) as server:
        shared = {"query": {"_size": 3, "_shape": "objects"}, "list": "{Page.rows}", "start": "all"}
        apis = [
            PolledApi(fluxo, name).apply(f"{server.url}/shop/orders.json", **shared | own)
            for name, own in ways.items()
        ]
        assert [[each.partition("@")[0] for each in api.fired()] for api in apis] == [SEVEN] * 4
        server.execute(
            "INSERT INTO orders VALUES (8, '2027-01-07T10:00:00+01:00');"
            "UPDATE orders SET changed = '2027-01-09T10:00:00+01:00' WHERE id = 2"
        )
        changes = ["8@2027-01-07T10:00:00+01:00", "2@2027-01-09T10:00:00+01:00"]
        assert [api.fired() for api in apis] == [["8"], ["8"], ["8"], changes]
        assert apis[-1].cursor() == "2027-01-09T10:00:00+01:00"
        assert [api.fired() for api in apis] == [[]] * 4


def test_json_server_by_link_header_page_number_offset_and_last_id(fluxo):
    ways = {
        "link": {"query": {"_page": 1, "_limit": 3}},
        "number": {
            "query": {"_page": 1, "_limit": 3},
            "next_query": {"_page": "{= {Request.query._page} + 1}"},
        },
        "offset": {
            "query": {"_start": 0, "_limit": 3},
            "next_query": {"_start": "{= {Request.query._start} + length({Page})}"},
        },
        "last-id": {"query": {"_limit": 3}, "next_query": {"id_gte": "{= {Page[-1].id} + 1}"}},
    }
    with JsonServer(posts=[{"id": n} for n in range(1, 8)]) as server:
        url = f"{server.url}/posts"
        apis = [PolledApi(fluxo, name).apply(url, **own) for name, own in ways.items()]
        assert [api.poll()["received"]["primed"] for api in apis] == [7] * 4
        for n in (8, 9, 10):
            urllib3.request("POST", url, json={"id": n})
        assert [api.fired() for api in apis] == [["8", "9", "10"]] * 4
