"""How long an exact explanation takes among many events, through the API and without naming the trigger."""

import argparse
import statistics

from benchmarks import harness
from benchmarks.harness import LOG, now

_AT_ONCE = 5000
_EVENTS_PER_CUSTOMER = 20
_QUESTIONS = 50


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help=f"a multiple of {_AT_ONCE:,}")
    parser.add_argument("--embedded", action="store_true")
    options = parser.parse_args()
    calls, customers = options.events // _AT_ONCE, options.events // _EVENTS_PER_CUSTOMER
    with harness.fluxo(scaled=not options.embedded) as stack:
        hooks = harness.order_hooks(orders=LOG)
        # Every event is filtered out, so that filling the history needs no worker.
        hooks["triggers"]["orders"] |= {
            "items": "{Item}",
            "subject": "{Item.id}",
            "condition": "{Item.total} < 0",
        }
        stack.apply(**hooks)
        stack.web()
        for call in range(calls):
            batch = [harness.order(f"c{(call * _AT_ONCE + n) % customers}") for n in range(_AT_ONCE)]
            assert stack.call(batch, "orders", id=f"call-{call}").status == 200

        def milliseconds(query, match):
            start = now()
            assert stack.api("GET", f"explain?{query}")["match"] == match
            return (now() - start) * 1000

        for name, query, match in (
            ("an event id", lambda n: f"event=call-{n % calls}%23{n}", "exact"),
            ("a subject", lambda n: f"subject=c{n * 97 % customers}", "exact"),
            ("an id that never came", lambda n: f"event=never-{n}", "none"),
        ):
            times = [milliseconds(query(n), match) for n in range(_QUESTIONS + 1)][1:]  # the first warms up
            median, slowest = statistics.median(times), max(times)
            print(f"{calls * _AT_ONCE:,} events, {name}: median {median:.1f} ms, slowest {slowest:.1f} ms")


if __name__ == "__main__":
    main()
