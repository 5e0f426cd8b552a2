"""What a poll of a database costs: a first poll at two sizes, then polls of a large table that does not change.

    python -m benchmarks.sql [--rows 100000] [--unchanged 1000000] [--engines postgresql mysql]

Times are the worker's own, from its metric. Each measurement has a worker of its own.
"""

import argparse
import statistics
from contextlib import closing, contextmanager

from benchmarks import memory
from benchmarks.feeds import seconds_so_far
from benchmarks.harness import until
from tests.support import databases, servers
from tests.support.documents import LOG_STEPS
from tests.support.stack import Stack


def table(engine, count):
    """One row for each second."""
    database = databases.Database(engine)
    moment, changed, analyze = database.pick(
        ("timestamp", "timestamp '2020-01-01' + seq * interval '1s'", "ANALYZE"),
        ("datetime", "'2020-01-01' + INTERVAL seq SECOND", "ANALYZE TABLE"),
    )
    database.run(
        f"CREATE TABLE orders (id bigint PRIMARY KEY, changed {moment}, total numeric(10, 2), note text)",
        f"INSERT INTO orders SELECT seq, {changed}, 9.5, repeat('x', 100) FROM {database.numbers(count)}",
        "CREATE INDEX by_time ON orders (changed)",
        f"{analyze} orders",
    )
    return database


@contextmanager
def watching(database, **settings):
    with closing(Stack(servers.scratch_folder())) as stack:
        stack.env["FLUXO_POLL_SECONDS"] = "3600"
        trigger = {
            "kind": "sql",
            "environment": "Production",
            "credential": "db",
            "routes": [{"steps": LOG_STEPS}],
        }
        trigger["with"] = {"query": "SELECT * FROM orders", **settings}
        stack.apply(credentials={"db": database.credential()}, triggers={"orders": trigger})
        yield stack, stack.up()


def poll(stack, primed=0):
    before, route = (
        seconds_so_far(stack, "orders"),
        f"trigger-runs/{stack.api('POST', 'triggers/orders/fire')['key']}",
    )
    until(lambda: stack.api("GET", route)["received"], every=0.5, timeout=3600)
    done = stack.api("GET", route)
    assert (done["status"], done["received"]["primed"], done["received"]["found"]) == (
        "succeeded",
        primed,
        0,
    ), done
    return seconds_so_far(stack, "orders") - before


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--unchanged", type=int, default=1_000_000)
    parser.add_argument("--engines", nargs="+", choices=databases.ENGINES, default=databases.ENGINES)
    options = parser.parse_args()
    for engine in options.engines:
        for count in (options.rows // 10, options.rows):
            with watching(table(engine, count), cursor="changed") as (stack, fluxo):
                rate, peak = count / poll(stack, count), memory.peak(fluxo, command="worker")
            print(f"{engine}: priming {count:,} rows, {rate:,.0f} a second, peak {peak:.0f} MB", flush=True)
        large = table(engine, options.unchanged)
        for cursor in ("changed", "id"):
            with watching(large, cursor=cursor) as (stack, _):
                poll(stack, options.unchanged)
                took = 1000 * statistics.median(poll(stack) for _ in range(9))
            print(
                f"{engine}: {options.unchanged:,} unchanged rows, cursor {cursor}, {took:.0f} ms", flush=True
            )


if __name__ == "__main__":
    main()
