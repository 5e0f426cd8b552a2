"""What four workers share of a credential: the renewal of its token, and its rate. All is on loopback.

    python -m benchmarks.credentials [--runs 200] [--calls 300] [--workers 4] [--embedded]

The token endpoint takes 0.2 s, rotates its refresh token and refuses an old one. The rate is 10 a second, and is
judged by when the calls arrive.
"""

import argparse
import time
from bisect import bisect_left
from urllib.parse import parse_qsl

from benchmarks import harness
from tests.support.documents import webhook, workflow
from tests.support.receiver import Receiver
from tests.support.steps import act

FIRST_TOKEN_SECONDS = 3


class TokenEndpoint(Receiver):
    def __init__(self):
        super().__init__()
        self.default, self.issued = self._renew, 0

    def _renew(self, request, _):
        if dict(parse_qsl(request.body.decode()))["refresh_token"] != f"refresh-{self.issued}":
            return 400, {"error": "invalid_grant"}
        self.issued = number = self.issued + 1
        time.sleep(0.2)
        tokens = {"access_token": f"access-{number}", "refresh_token": f"refresh-{number}"}
        return 200, tokens | {"expires_in": FIRST_TOKEN_SECONDS if number == 1 else 3600}


def definitions(issuer, sink):
    oauth = {
        "token_url": issuer.url,
        "client_id": "id",
        "client_secret": "secret",
        "refresh_token": "refresh-0",
    }
    credentials = {
        "oauth": {"type": "oauth2", **oauth},
        "rated": {"type": "secret", "value": "the-token", "rate": {"times": 10, "per": "1s"}},
    }
    steps = {
        name: act("http", "call", {"url": sink.url, "json": "{Data}", "credential": name}, retries=0)
        for name in credentials
    }
    return {
        "credentials": credentials,
        "workflows": {name: workflow(step) for name, step in steps.items()},
        "triggers": {name: webhook(name, items="{Item}") for name in credentials},
    }


def deliver(stack, sink, slug, count):
    """Start that many runs at once. Returns when their calls arrived, in seconds from the start."""
    sink.arrivals.clear()
    start = harness.now()
    assert stack.call([{"id": n} for n in range(count)], slug).status == 200
    harness.until(lambda: len(sink.arrivals) >= count, timeout=120)
    assert sorted(name for name, _ in sink.arrivals) == list(range(count))
    return sorted(at - start for _, at in sink.arrivals)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=200, help="That start as the token has expired.")
    parser.add_argument("--calls", type=int, default=300, help="Under the rate.")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--embedded", action="store_true", help="On SQLite, without Redis.")
    options, sink = parser.parse_args(), harness.Sink()
    with harness.fluxo(scaled=not options.embedded) as stack, TokenEndpoint() as issuer:
        stack.apply(**definitions(issuer, sink))
        stack.web()
        for command in ("beat", *["worker"] * options.workers):
            stack.start(command)
        workers = "SELECT count(*) FROM core_heartbeat WHERE name <> 'tick'"
        harness.until(lambda: stack.sql(workers)[0][0] >= options.workers, every=0.5)

        deliver(stack, sink, "oauth", 1)
        time.sleep(FIRST_TOKEN_SECONDS)
        deliver(stack, sink, "oauth", options.runs)
        print(f"Renewals for {options.runs} runs as the token expires: {len(issuer.requests) - 1}")

        times = deliver(stack, sink, "rated", options.calls)
        busiest = max(bisect_left(times, at + 1) - index for index, at in enumerate(times))
        print(
            f"{options.calls} calls at 10 a second: done in {times[-1]:.1f} s, at most {busiest} in any second"
        )


if __name__ == "__main__":
    main()
