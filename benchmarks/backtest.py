"""How long a backtest of many events takes, through the API."""

import argparse

from benchmarks import harness
from benchmarks.harness import LOG, now, order

_AT_ONCE = 2500
_CUSTOMERS = 5000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--embedded", action="store_true")
    options = parser.parse_args()
    with harness.fluxo(scaled=not options.embedded) as stack:
        hooks = harness.order_hooks(orders=LOG)
        hooks["triggers"]["orders"] |= {"items": "{Item}", "condition": "{Item.total} >= 50"}
        stack.apply(**hooks)
        stack.web()
        for start in range(0, options.events, _AT_ONCE):
            numbers = range(start, min(start + _AT_ONCE, options.events))
            batch = [order(f"c{n % _CUSTOMERS}") | {"total": n * 7 % 101} for n in numbers]
            assert stack.call(batch, "orders").status == 200

        def seconds(changes):
            start = now()
            result = stack.api("POST", "triggers/orders/backtest", {"changes": changes})
            assert result["examined"] == options.events and result["changed"]
            return now() - start

        policy = {"subject": "{Item.id}", "frequency": {"times": 3, "per": "7d"}, "delay": "1s"}
        for name, changes in (
            ("condition", {"condition": "{Item.total} >= 40"}),
            ("limit and delay", policy),
        ):
            harness.median_of(
                f"{options.events:,} events, a new {name}: seconds", lambda own=changes: seconds(own)
            )


if __name__ == "__main__":
    main()
