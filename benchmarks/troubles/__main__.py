import argparse
import resource
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

from benchmarks import harness, troubles
from benchmarks.harness import now, post_to
from benchmarks.troubles.troubles import TROUBLES, BadServer, Troubles

_LIMIT_MS = 1000
_SECONDS = 5


def set_off(trouble, world):
    began = now()
    trouble(world)
    print(f"{now() - began:5.0f} s  {trouble.__name__.replace('_', ' ')}", flush=True)


def report(name, delays):
    print(
        f"{name}: {len(delays):,} calls, median {statistics.median(delays):,.0f} ms, slowest {max(delays):,.0f} ms"
    )


def measure(stack, sink, world, chosen):
    """Return the healthy trigger's delays, from before the first trouble until after the last."""
    with ThreadPoolExecutor(len(chosen) + 1) as threads:
        under_way = []

        def watch():
            delays = []
            while not (under_way and all(each.done() for each in under_way)):
                delays += harness.delays_ms(stack, sink, "healthy", _SECONDS)
            return delays

        watching = threads.submit(watch)
        under_way += [threads.submit(set_off, trouble, world) for trouble in chosen]
    for each in under_way:
        each.result()
    return watching.result()


def main():
    names = {trouble.__name__: trouble for trouble in TROUBLES}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.troubles", description=troubles.__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of each trouble")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="to find which one costs")
    parser.add_argument("--embedded", action="store_true", help="on SQLite, without Redis")
    options, sink = parser.parse_args(), harness.Sink()
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with BadServer() as server, harness.fluxo(scaled=not options.embedded) as stack:
        world = Troubles(stack, server, options.scale)
        harness.use_settings(stack, "benchmarks.troubles.settings")
        stack.apply(**world.definitions())
        stack.apply(**harness.order_hooks(healthy=post_to(sink.url)))
        stack.up()
        harness.delays_ms(stack, sink, "healthy", 1)  # warms up
        report("Undisturbed", harness.delays_ms(stack, sink, "healthy", _SECONDS))
        delays = measure(stack, sink, world, [names[name] for name in options.only])
        report("Beside the troubles", delays)
        print(f"Tracebacks in the logs: {stack.logs().count('Traceback')}")
    sys.exit(f"Failed: a call took over {_LIMIT_MS:,} ms to its delivery." if max(delays) > _LIMIT_MS else 0)


main()
