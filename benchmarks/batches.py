"""One call with many `items`: its cost must be linear, and another organization's calls must not wait for it."""

import argparse
import threading
import time

from benchmarks import harness
from benchmarks.harness import now
from tests.support.documents import KEY, webhook, workflow

READS_LINES = {"name": "note", "action": "log", "with": {"message": "{= length({Event.parent.lines})}"}}
HEADERS = {"Authorization": f"Bearer {KEY}"}
SPLIT = {"items": "{Item.lines}"}
TRIGGERS = {
    "plain": webhook(**SPLIT),
    "parent-and-secret": webhook(condition="length({Event.parent.lines}) > 0", **SPLIT),
    "parent-as-parameter": webhook(
        routes=[{"workflow": "flow", "parameters": {"Data": "{Event.parent.lines}"}}], **SPLIT
    ),
    "frequency": webhook(frequency={"times": 10_000, "per": "1d"}, **SPLIT),
    "throttle": webhook(throttle={"times": 10, "per": "1d"}, **SPLIT),
    "batch": webhook(batch={"size": 100, "within": "1d"}, **SPLIT),
}


def timed_call(stack, org, slug, data):
    start = now()
    response = stack.request("POST", f"/organizations/{org}/webhooks/{slug}", json=data, headers=HEADERS)
    assert response.status == 200, response.data
    return now() - start


def measure(stack, slug, count):
    """The call's seconds, and those of the slowest call that another organization made meanwhile."""
    lines = [{"sku": f"SKU-{n:05}", "quantity": n, "note": "x" * 15} for n in range(count)]
    done, others = threading.Event(), []

    def call_meanwhile():
        while not (others and done.is_set()):
            others.append(timed_call(stack, "other", "hook", {}))
            time.sleep(0.02)

    (neighbour := threading.Thread(target=call_meanwhile)).start()
    took = timed_call(stack, "acme", slug, {"lines": lines})
    done.set()
    neighbour.join()
    return took, max(others)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[500, 1700, 5000])
    sizes = parser.parse_args().sizes
    with harness.fluxo() as stack:
        stack.apply(
            environments={"Production": {"variables": {"token": {"credential": "key"}}}},
            workflows={"flow": workflow(READS_LINES, several_triggers=True)},
            triggers=TRIGGERS,
        )
        stack.org = "other"
        stack.apply(workflows={"flow": workflow()}, triggers={"hook": webhook()})
        stack.web()
        for slug in TRIGGERS:
            measure(stack, slug, 10)  # warms up
            for size in sizes:
                took, slowest = measure(stack, slug, size)
                print(
                    f"{slug:<20} {size:5,} items: {took:5.2f} s, {took / size * 1e6:5,.0f} µs each; "
                    f"the neighbour's slowest call {slowest * 1000:,.0f} ms"
                )


if __name__ == "__main__":
    main()
