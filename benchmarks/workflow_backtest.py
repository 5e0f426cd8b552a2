"""How long a workflow's backtest takes through the API, and how much memory, while live runs go on."""

import argparse
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import now, order
from tests.support.processes import family
from tests.support.receiver import Receiver

_AT_ONCE = 1000


def steps(url, rebate):
    total = f"{{= sum(map({{Data.lines}}, {{Each.price}})) - if({{Data.n}} < 37, {rebate}, 0)}}"
    return [
        {"name": "total", "action": "set", "with": {"amount": total}},
        harness.post_to(f"{url}/invoices", json={"amount": "{Steps.total.amount}"}),
    ]


def peak_megabytes(process):
    """The most that one of the command's processes has had."""
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in family(process))
    return max(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) for status in statuses) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--embedded", action="store_true")
    options = parser.parse_args()
    with harness.fluxo(scaled=not options.embedded) as stack, Receiver() as receiver:
        hooks = harness.order_hooks(orders=harness.LOG, live=harness.LOG)
        hooks["workflows"]["orders"] = {
            "parameters": {"Data": {"type": "Any"}},
            "steps": steps(receiver.url, 0),
        }
        hooks["triggers"]["orders"]["items"] = "{Item}"
        stack.apply(**hooks)
        web = stack.web()
        stack.start("worker")

        def is_idle():
            with harness.database(stack) as connection:
                return not connection.execute("SELECT 1 FROM runs_run WHERE finished_at IS NULL").fetchone()

        for start in range(0, options.runs, _AT_ONCE):
            batch = [order(f"o{n}") | {"n": n} for n in range(start, min(start + _AT_ONCE, options.runs))]
            assert stack.call(batch, "orders").status == 200
        harness.until(is_idle, every=1)
        before, waits = peak_megabytes(web), []

        def backtest():
            start = now()
            result = stack.api(
                "POST", "workflows/orders/backtest", {"changes": {"steps": steps(receiver.url, 1)}}
            )
            assert (result["examined"], result["changed"]) == (options.runs, min(37, options.runs)), result
            return now() - start

        def seconds():
            with ThreadPoolExecutor(1) as thread:
                running = thread.submit(backtest)
                while not running.done():
                    start = now()
                    assert stack.call(order("live"), "live").status == 200
                    harness.until(is_idle)
                    waits.append(now() - start)
                return running.result()

        harness.median_of(f"{options.runs:,} runs: seconds", seconds)
        print(f"Peak memory of web: {before:.0f} MB before, {peak_megabytes(web):.0f} MB after")
        print(f"The slowest of {len(waits)} live runs meanwhile: {max(waits, default=0):.2f} s")


if __name__ == "__main__":
    main()
