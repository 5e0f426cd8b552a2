"""The most that any design could reach: Fluxo's web server, doing one durable INSERT per call and no more."""

import os
import sys
import threading

import psycopg

from fluxo.processes.web import serve

_own = threading.local()


def application(environ, start_response):
    if not hasattr(_own, "connection"):
        _own.connection = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
    _own.connection.execute("INSERT INTO ceiling (body) VALUES (%s)", [environ["wsgi.input"].read().decode()])
    start_response("200 OK", [("Content-Length", "2")])
    return [b"{}"]


if __name__ == "__main__":
    serve("127.0.0.1", int(sys.argv[1]), 1, "benchmarks.ceiling:application")
