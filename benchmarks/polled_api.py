"""The first poll of a JSON API, at two sizes: its speed, and the worker's peak memory. The server is on loopback.

    python -m benchmarks.polled_api [--items 100000] [--page 1000] [--embedded]

An item is about 200 bytes. The time is the worker's own, from its metric.
"""

import argparse

from benchmarks import harness, memory
from benchmarks.feeds import seconds_so_far
from tests.support.documents import workflow
from tests.support.polled_api import poll_trigger, query_of
from tests.support.receiver import Receiver


def page(request, _):
    start, size, total = (int(query_of(request)[name]) for name in ("start", "size", "total"))
    numbers = range(start, min(start + size, total))
    items = [{"id": f"order-{n}", "number": n, "note": "x" * 150} for n in numbers]
    return 200, {"data": items, "next": start + size if start + size < total else None}


def trigger(server, count, size):
    paging = {"query": {"start": 0, "size": size, "total": count}, "next_query": {"start": "{Page.next}"}}
    return poll_trigger(server.url, list="{Page.data}", cursor="{Item.number}", **paging)


def first_poll(stack, slug, count):
    """Return its seconds."""
    route = f"trigger-runs/{stack.api('POST', f'triggers/{slug}/fire')['key']}"
    harness.until(lambda: stack.api("GET", route)["received"], every=0.5)
    done = stack.api("GET", route)
    assert (done["status"], done["received"]["primed"]) == ("succeeded", count), done
    return seconds_so_far(stack, slug)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--page", type=int, default=1000, help="Items on a page.")
    parser.add_argument("--embedded", action="store_true", help="On SQLite, without Redis.")
    options = parser.parse_args()
    with harness.fluxo(scaled=not options.embedded) as stack, Receiver() as server:
        server.default = page
        sizes = {"small": options.items // 10, "large": options.items}
        triggers = {slug: trigger(server, count, options.page) for slug, count in sizes.items()}
        stack.apply(workflows={"flow": workflow(several_triggers=True)}, triggers=triggers)
        stack.web()
        worker = stack.start("worker")
        for slug, count in sizes.items():
            seconds = first_poll(stack, slug, count)
            print(f"{count:,} items: {count / seconds:,.0f} a second, peak {memory.peak(worker):.0f} MB")


if __name__ == "__main__":
    main()
