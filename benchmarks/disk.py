"""The bytes that a 1 KB webhook event and its finished run of one step take on PostgreSQL."""

import argparse
import base64
import json
import random
import uuid
from concurrent.futures import ThreadPoolExecutor

from benchmarks import harness

_SIZES = (
    "SELECT relname, pg_table_size(relid), pg_indexes_size(relid) FROM pg_stat_user_tables ORDER BY relname"
)
_SUCCEEDED = "SELECT count(*) FROM runs_run WHERE status = 'succeeded'"


def order(number):
    """1,024 bytes of JSON that PostgreSQL cannot compress."""
    empty = {"id": f"order-{number}", "lines": [], "note": ""}
    noise = base64.b64encode(random.Random(number).randbytes(1024)).decode()
    return empty | {"note": noise[: 1024 - len(json.dumps(empty, separators=(",", ":")))]}


def send(stack, database, numbers):
    def call(number):
        assert stack.call(order(number), "log", id=str(uuid.uuid4())).status == 200

    with ThreadPoolExecutor(harness.CONNECTIONS) as callers:
        list(callers.map(call, numbers))
    harness.until(lambda: database.execute(_SUCCEEDED).fetchone()[0] == numbers.stop, every=0.5)


def sizes(database):
    return {name: (table, indexes) for name, table, indexes in database.execute(_SIZES)}


def report(title, before, after, count):
    total = 0
    for name, (table, indexes) in after.items():
        table, indexes = (table - before[name][0]) / count, (indexes - before[name][1]) / count
        if table + indexes > 0:
            total += table + indexes
            print(f"  {name:<24} table {table:6,.0f}   indexes {indexes:4,.0f}")
    print(f"{title}, bytes per event with its finished run: {total:,.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000)
    count, warm_up = parser.parse_args().events, 200
    with harness.fluxo() as stack, harness.database(stack) as database:
        # No vacuum makes room meanwhile, so dead row versions count.
        database.execute("ALTER SYSTEM SET autovacuum = off")
        database.execute("SELECT pg_reload_conf()")
        stack.apply(**harness.order_hooks(log=harness.LOG))
        stack.up()
        send(stack, database, range(warm_up))
        database.execute("VACUUM FULL")
        before = sizes(database)
        send(stack, database, range(warm_up, warm_up + count))
        report("With every dead row version", before, sizes(database), count)
        database.execute("VACUUM FULL")
        report("After VACUUM FULL", before, compact := sizes(database), count)
        # Autovacuum's default: once a fifth of a table's rows are dead. Each run leaves two dead versions.
        stored, step = warm_up + count, count // 10
        for start in range(stored, stored + 10 * step, step):
            send(stack, database, range(start, start + step))
            database.execute("VACUUM")
        report("As many again, vacuumed as autovacuum would", compact, sizes(database), 10 * step)


if __name__ == "__main__":
    main()
