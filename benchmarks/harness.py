"""What the benchmarks share: Fluxo with durable commits, a load from wrk, and a receiver."""

import http.server
import json
import sqlite3
import statistics
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from uuid import uuid4

import psycopg

from tests.support import servers
from tests.support.documents import KEY, webhook
from tests.support.stack import ROOT, Stack

CONNECTIONS = 16
LINE = {
    "type": "object",
    "required": ["sku", "quantity"],
    "properties": {
        "sku": {"type": "string"},
        "quantity": {"type": "integer", "minimum": 1},
        "price": {"type": "number"},
    },
}
ORDER = {
    "type": "object",
    "required": ["id", "lines"],
    "properties": {
        "id": {"type": "string"},
        "type": {"type": "string"},
        "lines": {"type": "array", "items": LINE},
    },
}
now = time.monotonic


def order(name):
    """About 1 KB."""
    lines = [{"sku": f"SKU-{n:04}", "quantity": n + 1, "price": 9.5, "note": "x" * 37} for n in range(10)]
    return {"id": name, "type": "order.created", "lines": lines}


def order_hooks(**steps):
    """For each name, a webhook and a workflow with that one step."""
    return {
        "types": {"Order": ORDER},
        "workflows": {
            name: {"parameters": {"Data": {"type": "Order"}}, "steps": [step]} for name, step in steps.items()
        },
        "triggers": {name: webhook(name) for name in steps},
    }


LOG = {"name": "note", "action": "log", "with": {"message": "{Data.id}"}}


def post_to(url, **more):
    return {"name": "send", "action": "http", "with": {"url": url, "json": "{Data}", **more}}


@contextmanager
def fluxo(scaled=True, program=None):
    """Not started yet. Its settings are the defaults, but for the URL of the receiver."""
    postgres = servers.Postgres(durable=True).start() if scaled else None
    stack = Stack(servers.scratch_folder(), postgres=postgres, scaled=scaled, program=program)
    del stack.env["FLUXO_LEASE_SECONDS"]
    try:
        yield stack
    finally:
        stack.close()
        if postgres:
            postgres.stop()


def use_settings(stack, module):
    """The processes get a link to the benchmarks alone, since the checkout would hide the installed Fluxo."""
    (added := stack.folder / "added").mkdir()
    (added / "benchmarks").symlink_to(ROOT / "benchmarks")
    stack.env |= {"PYTHONPATH": str(added), "DJANGO_SETTINGS_MODULE": module}


@contextmanager
def database(stack):
    url = stack.env.get("DATABASE_URL")
    connect = (
        psycopg.connect(url, autocommit=True)
        if url
        else sqlite3.connect(stack.folder / "home/fluxo.sqlite3", 60)
    )
    with closing(connect) as connection:
        yield connection


def until(condition, every=0.1, timeout=600):
    """Asks seldom, so that asking takes little from what is measured."""
    end = now() + timeout
    while not condition():
        assert now() < end, "It never finished."
        time.sleep(every)


def wrk(url, seconds):
    """How many calls were answered, each with an id of its own. Any response but 200 ends the benchmark."""
    script = servers.scratch_folder() / "post.lua"
    script.write_text(
        f"local n, body = 0, [==[{json.dumps(order('load'))}]==]\n"
        "function request()\n"
        "  n = n + 1\n"
        f'  return wrk.format("POST", nil, {{["Content-Type"] = "application/json", Authorization = "Bearer {KEY}",\n'
        f'    ["Idempotency-Key"] = "{uuid4().hex[:8]}-" .. n}}, body) end\n'
        "function done(s) local e = s.errors\n"
        "  print(s.requests, e.status + e.connect + e.read + e.write + e.timeout) end\n"
    )
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "30s", "-s", script, url]
    answered, errors = map(int, subprocess.check_output(command, text=True).splitlines()[-1].split())
    assert not errors, f"{errors} of {answered} calls failed."
    return answered


def median_of(name, measure, runs=3):
    values = [measure() for _ in range(runs)]
    print(f"{name}: {statistics.median(values):,.1f}  (of {', '.join(f'{each:,.1f}' for each in values)})")
    sys.stdout.flush()
    return statistics.median(values)


class _Arrival(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/hang":
            self.server.closing.wait()
            return
        self.server.arrivals.append((json.loads(body)["id"], now()))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}")


class Sink(http.server.ThreadingHTTPServer):
    """Notes when each order arrives, as cheaply as it can. At /hang it never answers."""

    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Arrival)
        self.url, self.arrivals, self.closing = f"http://127.0.0.1:{self.server_port}/", [], threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        pass  # Fluxo is killed at the end, with its connections open


def delays_ms(stack, sink, slug, seconds):
    """From call to delivery, at ten calls a second on a fixed timetable."""
    sent, start = {}, now()

    def send(name):
        body = order(name)
        sent[name] = now()
        assert stack.call(body, slug, id=name).status == 200

    for n in range(seconds * 10):
        time.sleep(max(0, start + n / 10 - now()))
        threading.Thread(target=send, args=(f"light-{start}-{n}",)).start()

    def took():
        return [(at - sent[name]) * 1000 for name, at in list(sink.arrivals) if name in sent]

    until(lambda: len(took()) >= seconds * 10)
    return took()
