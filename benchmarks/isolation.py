"""What one trigger's trouble adds to another's runs: a receiver that hangs, and a backlog."""

import argparse
import statistics

from benchmarks import harness
from benchmarks.harness import order, post_to

_AT_ONCE = 2500
_SECONDS = 3


def flood(stack, slug, count):
    for start in range(0, count, _AT_ONCE):
        assert stack.call([order("flood")] * min(_AT_ONCE, count - start), slug).status == 200


def report(name, stack, sink):
    runs = [harness.delays_ms(stack, sink, "other", _SECONDS) for _ in range(3)]
    harness.median_of(f"{name}: median ms", map(statistics.median, runs).__next__)
    print(f"{name}: slowest ms: {max(map(max, runs)):,.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backlog", type=int, default=50_000)
    parser.add_argument("--embedded", action="store_true")
    options, sink = parser.parse_args(), harness.Sink()
    with harness.fluxo(scaled=not options.embedded) as stack:
        hooks = harness.order_hooks(
            other=post_to(sink.url), hangs=post_to(f"{sink.url}hang"), busy=post_to(sink.url)
        )
        for slug in ("hangs", "busy"):
            hooks["triggers"][slug]["items"] = "{Item}"
        stack.apply(**hooks)
        web = stack.web()
        flood(stack, "busy", options.backlog)
        stack.kill(web)
        stack.up()
        with harness.database(stack) as database:
            waiting = "SELECT count(*) FROM runs_run WHERE finished_at IS NULL"
            report(f"Behind a backlog of {database.execute(waiting).fetchone()[0]:,}", stack, sink)
            print(f"Backlog left afterwards: {database.execute(waiting).fetchone()[0]:,}")
            harness.until(lambda: not database.execute(waiting).fetchone()[0], every=1)
        sink.arrivals.clear()
        report("Undisturbed", stack, sink)
        flood(stack, "hangs", 1000)
        report("Beside 1,000 runs whose receiver hangs", stack, sink)
        sink.closing.set()


if __name__ == "__main__":
    main()
