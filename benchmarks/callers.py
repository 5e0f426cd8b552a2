"""How soon `respond` answers, and what callers that wait or stall cost the others."""

import argparse
import resource
import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from benchmarks import harness, memory
from benchmarks.harness import LOG, median_of, now, order, until
from tests.support.documents import KEY

_RESPOND = {"name": "reply", "action": "respond", "with": {"json": {"id": "{Data.id}"}}}
_PAUSE = {"name": "pause", "action": "wait", "with": {"for": "1h"}}
_BODY = b'{"id": "slow", "lines": []}'
# Stalled callers get 408 after 10 s, so each measurement is shorter than that.
_SECONDS = 5


def delays_ms(stack, slug, seconds):
    """From call to response, at ten calls a second on a fixed timetable."""

    def call(name):
        sent = now()
        response = stack.call(order(name), slug)
        took = now() - sent
        assert response.status == 200 and (slug != "quick" or response.json() == {"id": name}), response.data
        return took * 1000

    start, calls = now(), []
    with ThreadPoolExecutor(32) as threads:
        for n in range(seconds * 10):
            time.sleep(max(0, start + n / 10 - now()))
            calls.append(threads.submit(call, f"order-{n}"))
    return [each.result() for each in calls]


@contextmanager
def crowd(stack, count, body):
    """Callers that have sent this much of a call to the webhook `slow`, and have no response before the end."""
    head = (
        f"POST /organizations/acme/webhooks/slow HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(_BODY)}\r\n\r\n"
    )
    with ExitStack() as open_ones:
        callers = [
            open_ones.enter_context(socket.create_connection(("127.0.0.1", stack.port))) for _ in range(count)
        ]
        for caller in callers:
            caller.sendall(head.encode() + body)
        start = now()
        assert stack.call(order("behind"), "other").status == 200
        print(f"A call right behind the arrival of all {count:,}: {(now() - start) * 1000:,.0f} ms")
        yield
        try:
            callers[0].recv(1, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        raise AssertionError("The crowd was answered before the measurement ended.")


def report(name, stack, up):
    delays = delays_ms(stack, "other", _SECONDS)
    print(f"{name}: median {statistics.median(delays):,.1f} ms, slowest {max(delays):,.1f} ms", end="")
    print(f", memory {memory.resident(up):.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--callers", type=int, default=2000)
    parser.add_argument("--seconds", type=int, default=20, help="of each of the three runs of respond")
    parser.add_argument("--embedded", action="store_true", help="on SQLite, without Redis")
    options = parser.parse_args()
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (options.callers + 1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    with harness.fluxo(scaled=not options.embedded) as stack, harness.database(stack) as database:
        hooks = harness.order_hooks(quick=_RESPOND, slow=_PAUSE, other=LOG)
        for slug in ("quick", "slow"):
            hooks["triggers"][slug]["with"] = {"respond": {"within": "30s"}}
        stack.apply(**hooks)
        up = stack.up()
        delays_ms(stack, "quick", 1)  # warms up
        median_of(
            "Call to response from a run at 10 a second, median ms",
            lambda: statistics.median(delays_ms(stack, "quick", options.seconds)),
        )
        report("Other calls, undisturbed", stack, up)
        with crowd(stack, options.callers, _BODY[:1]):
            report(f"Other calls beside {options.callers:,} that stall", stack, up)
        with crowd(stack, options.callers, _BODY):
            paused = "SELECT count(*) FROM runs_run WHERE status = 'waiting'"
            until(lambda: database.execute(paused).fetchone()[0] == options.callers)
            report(f"Other calls beside {options.callers:,} that wait", stack, up)


if __name__ == "__main__":
    main()
