from datetime import datetime, timedelta

import pytest
from django.core.management import CommandError

from tests.support.documents import workflow
from triggers.kinds.sql.source import SqlSource

pytestmark = pytest.mark.once


class Orders:
    def __init__(self, fluxo, database):
        self.fluxo, self.database, self.run, self.known = fluxo, database, database.run, 0
        moment = database.pick("timestamptz", "datetime(6)")
        self.run(f"CREATE TABLE orders (id bigint, state varchar(20), changed {moment})")

    def apply(self, query="SELECT * FROM orders -- all of them", **settings):
        trigger = {
            "kind": "sql",
            "environment": "Production",
            "credential": "db",
            "with": {"query": query, **settings},
        }
        self.fluxo.apply(
            credentials={"db": self.database.credential()},
            workflows={"flow": workflow()},
            triggers={"orders": trigger | {"routes": [{"workflow": "flow", "parameter": "Data"}]}},
        )

    def add(self, id, minute=0, state="new", on=None):
        changed = datetime.fromisoformat("2020-01-01 12:00") + timedelta(minutes=minute)
        self.run(f"INSERT INTO orders VALUES ({id}, '{state}', '{changed}')", on=on)

    def poll(self):
        """Return the ids that this poll started runs for."""
        self.fluxo.post("triggers/orders/fire")
        self.fluxo.work("looks")
        started = [event["id"] for event in self.fluxo.events(verdict="started")]
        new, self.known = started[self.known :], len(started)
        return new

    @property
    def error(self):
        poll = self.fluxo.trigger_runs()[-1]
        assert poll["status"] == "failed"
        return " ".join(line["message"] for line in poll["log"])

    @property
    def state(self):
        return self.fluxo.get("triggers/orders/state")


@pytest.fixture
def orders(fluxo, database):
    return Orders(fluxo, database)


@pytest.fixture
def rows_read(monkeypatch):
    read, compare = [], SqlSource._new_among
    monkeypatch.setattr(SqlSource, "_new_among", lambda self, rows: read.extend(rows) or compare(self, rows))
    return read


def test_without_a_cursor_new_rows_and_versions_fire_once_and_a_preview_changes_nothing(fluxo, orders):
    orders.add(5)
    orders.apply(version="state")
    assert orders.poll() == []
    assert "already there" in fluxo.get("triggers/orders/explain", event="5")["summary"]
    orders.add(2)
    orders.run("UPDATE orders SET state = 'paid' WHERE id = 5")
    assert "5@paid" in str(fluxo.post("triggers/orders/test", {}))
    orders.apply("SELECT o.id, o.state, 1 AS more FROM orders o WHERE id > 0;", version="state")
    assert orders.poll() == ["2@new", "5@paid"]
    assert fluxo.events()[-1]["item"] == {"id": 5, "state": "paid", "more": 1}
    assert orders.poll() == []

    orders.run("CREATE TABLE other AS SELECT id + 1 AS id, state FROM orders")
    orders.apply("SELECT * FROM other", version="state")
    assert orders.poll() == []
    assert "duplicate" not in fluxo.verdicts()


def test_a_time_cursor_finds_equal_late_and_empty_values_and_is_not_misled_by_the_future(orders, rows_read):
    orders.add(1, -60)
    orders.add(2)
    orders.add(3, 100 * 365 * 24 * 60)
    orders.apply(cursor="changed")
    assert orders.poll() == []
    orders.add(4)
    orders.add(5, -5)
    orders.run("INSERT INTO orders (id) VALUES (6)")
    rows_read.clear()
    assert sorted(orders.poll()) == ["4", "5", "6"]
    assert 1 not in [row["id"] for row in rows_read]
    orders.add(7, 1)
    assert orders.poll() == ["7"]


def test_a_number_cursor_finds_a_row_that_commits_late_even_after_a_long_pause(orders, clock, rows_read):
    orders.apply(cursor="id", start="all")
    orders.add(1)
    with orders.database.connect() as slow:
        orders.run("BEGIN", on=slow)
        orders.add(2, on=slow)
        orders.add(3)
        assert orders.poll() == ["1", "3"]
        clock.live(minutes=4)
        orders.add(4)
        assert orders.poll() == ["4"]
        slow.commit()
    clock.live(hours=3)
    assert orders.poll() == ["2"]
    rows_read.clear()
    assert orders.poll() == []
    assert [row["id"] for row in rows_read] == [4]


def test_after_a_large_first_poll_few_rows_are_read_and_a_late_one_is_still_found(orders, clock, rows_read):
    orders.run(f"INSERT INTO orders (id) SELECT 2 * seq FROM {orders.database.numbers(2000)}")
    orders.apply(cursor="id")
    assert orders.poll() == []
    orders.add(3)
    orders.add(3999)
    rows_read.clear()
    assert orders.poll() == ["3999"]
    assert len(rows_read) < 1000
    clock.live(minutes=5)
    assert orders.poll() == ["3"]


def test_a_query_that_fails_halfway_loses_and_repeats_nothing(fluxo, orders):
    orders.run(
        f"INSERT INTO orders (id) SELECT seq FROM {orders.database.numbers(1000)}",
        "CREATE INDEX i ON orders (id)",
    )
    orders.run("CREATE TABLE traps (id int)", "INSERT INTO traps VALUES (950), (950)")
    orders.apply(
        "SELECT id, (SELECT id FROM traps t WHERE t.id = o.id) AS t FROM orders o",
        cursor="id",
        start="all",
        max_items=1,
    )
    orders.poll()
    assert "more than" in orders.error
    assert orders.state["cursor"] == {}
    orders.run("DELETE FROM traps")
    orders.poll()
    assert orders.state["waiting"] + orders.known == 1000


def test_bad_queries_and_rows_name_their_cause(fluxo, orders, database, settings):
    for query, cause in [("DELETE FROM orders", "must be a SELECT"), ("SELECT :a", "has no :a")]:
        with pytest.raises(CommandError, match=cause):
            orders.apply(query)
    orders.add(1)
    body = database.pick(
        "LANGUAGE sql AS 'DELETE FROM orders; SELECT 1'", "BEGIN DELETE FROM orders; RETURN 1; END"
    )
    orders.run(f"CREATE FUNCTION wipe() RETURNS int {body}")
    settings.FLUXO_POLL_SECONDS = 3
    for query, more, cause in [
        ("SELECT wipe() AS id", {}, "The query writes"),
        (f"SELECT 1 AS id, {database.pick('pg_sleep', 'sleep')}(60) AS s", {}, "did not end within"),
        ("SELECT * FROM orders", {"cursor": "change"}, 'no column "change". The nearest is "changed"'),
    ]:
        orders.apply(query, start="all", **more)
        assert orders.poll() == []
        assert cause in orders.error
    settings.FLUXO_POLL_SECONDS = 60
    orders.add("NULL")
    orders.apply(start="all")
    assert orders.poll() + orders.poll() == ["1"]
    [bad] = fluxo.events(verdict="error")
    assert 'the column "id", is empty' in bad["reason"]
