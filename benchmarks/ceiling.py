"""What Fluxo's web server reaches when it does one durable INSERT per call, on a thread, and no more."""

import asyncio
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg

from benchmarks.harness import CONNECTIONS
from fluxo.processes.web import serve

_own, _threads = threading.local(), ThreadPoolExecutor(CONNECTIONS)


def insert(body):
    if not hasattr(_own, "connection"):
        _own.connection = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
    _own.connection.execute("INSERT INTO ceiling (body) VALUES (%s)", [body.decode()])


async def application(scope, receive, send):
    await asyncio.wrap_future(_threads.submit(insert, (await receive())["body"]))
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": b"{}"})


if __name__ == "__main__":
    serve("127.0.0.1", int(sys.argv[1]), 1, "benchmarks.ceiling:application")
