"""Fluxo as real processes from a plain install, on a database of its own."""

import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import urllib3

from tests.support import installs, migrated, servers
from tests.support.documents import KEY, document
from tests.support.servers import wait_until

ROOT = Path(__file__).resolve().parents[2]
# Starting a process costs more than most commands do, so one process runs several.
_RUN_EACH = """
import json, sys
from fluxo.cli import main

for sys.argv in json.loads(sys.argv[1]):
    main()
"""
_http = urllib3.PoolManager(maxsize=64, retries=False, timeout=60)


class Stack:
    """On SQLite, or on PostgreSQL with a Redis of its own, as the test run is."""

    def __init__(
        self, folder, *, postgres=None, scaled=servers.SCALED, fresh=False, org="acme", program=None
    ):
        self.folder, self.org, self.port, self.processes = folder, org, servers.free_port(), []
        self.url, self.redis, self.postgres, self._tokens = f"http://127.0.0.1:{self.port}", None, None, {}
        self.use(program := program or installs.under_test())
        self.env = migrated.base_environment(folder / "home") | {
            "FLUXO_ALLOW_NETWORKS": "127.0.0.1/32",
            "FLUXO_PUBLIC_URL": self.url,
            "FLUXO_LEASE_SECONDS": "4",
        }
        if scaled:
            self.postgres, self.redis = postgres or servers.shared_postgres(), servers.Redis().start()
            template = "template1" if fresh else migrated.postgres_template(program, self.postgres)
            name = self.postgres.create_database(template)
            self.env |= {"DATABASE_URL": self.postgres.url(name), "REDIS_URL": self.redis.url}
        elif not fresh:
            migrated.copy_sqlite(program, folder / "home/fluxo.sqlite3")

    def use(self, program):
        """Start later processes from this `fluxo`. `bin` has its environment's `python` and `celery`."""
        self.program, self.bin = [str(program)], program.parent

    def run(self, *arguments, check=True, program=None):
        done = subprocess.run(
            [*(program or self.program), *map(str, arguments)],
            env=self.env,
            cwd=self.folder,
            capture_output=True,
            encoding="utf-8",
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def apply(self, **sections):
        (path := self.folder / "fluxo.json").write_text(json.dumps(document(self.org, **sections)))
        if self.org in self._tokens:
            return self.run("apply", path).stdout
        commands = json.dumps([["fluxo", "apply", str(path)], ["fluxo", "token", self.org]])
        *printed, self._tokens[self.org] = self.run(
            "-c", _RUN_EACH, commands, program=[self.bin / "python"]
        ).stdout.splitlines()
        return "\n".join([*printed, ""])

    def celery(self, *arguments):
        """Start a stock Celery command."""
        return self.start(*arguments, program=[self.bin / "celery", "-A", "fluxo"])

    def start(self, *arguments, program=None):
        """A process in a group of its own; `.log` is the file with its output."""
        log = self.folder / f"{len(self.processes)}-{arguments[0]}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*(program or self.program), *map(str, arguments)], env=self.env, cwd=self.folder,
                stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True,
            )  # fmt: skip
        process.log = log
        self.processes.append(process)
        return process

    def up(self, *flags):
        process = self.start("up", "--port", self.port, *flags)
        self._wait_for(process, "/healthz/workers")
        return process

    def web(self):
        process = self.start("web", "--port", self.port)
        self._wait_for(process, "/healthz")
        return process

    def _wait_for(self, process, route):
        wait_until(lambda: process.poll() is not None or self.status(route) == 200, route, timeout=120)
        assert process.poll() is None, process.log.read_text()

    def kill(self, process, number=signal.SIGKILL):
        """Signal the process and all that it started."""
        with suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        if number == signal.SIGKILL:
            process.wait()

    def close(self):
        for process in self.processes:
            if process.returncode is None:
                self.kill(process)
        if self.redis:
            self.redis.stop()

    def logs(self):
        return "\n".join(process.log.read_text() for process in self.processes)

    def sql(self, statement):
        """Run one statement in the database, and return its rows."""
        url = self.env.get("DATABASE_URL")
        connection = psycopg.connect(url) if url else sqlite3.connect(self.folder / "home/fluxo.sqlite3", 60)
        with closing(connection), connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def request(self, method, route, **how):
        return _http.request(method, self.url + route, **how)

    def status(self, route):
        with suppress(urllib3.exceptions.HTTPError):
            return self.request("GET", route).status
        return None

    def call(self, data, slug="hook", *, id=None):
        """The webhook's response, or None if there was none."""
        headers = {"Authorization": f"Bearer {KEY}", **({"Idempotency-Key": id} if id else {})}
        with suppress(urllib3.exceptions.HTTPError):
            return self.request(
                "POST", f"/organizations/{self.org}/webhooks/{slug}", json=data, headers=headers
            )
        return None

    @property
    def token(self):
        if self.org not in self._tokens:
            self._tokens[self.org] = self.run("token", self.org).stdout.strip()
        return self._tokens[self.org]

    def api(self, method, route, body=None):
        route = route if route.startswith("/") else f"/api/v1/organizations/{self.org}/{route}"
        response = self.request(method, route, json=body, headers={"Authorization": f"Bearer {self.token}"})
        assert response.status < 300, response.data
        return response.json() if response.data else None

    def all(self, route):
        """Every result of a list, oldest first."""
        found, route = [], f"{route}{'&' if '?' in route else '?'}limit=500"
        while route:
            page = self.api("GET", route)
            found += page["results"]
            route = page["next"] and page["next"].removeprefix(self.url)
        return found[::-1]

    def finished_runs(self, count, timeout=90):
        """Wait until there are at least this many runs, and all have finished."""

        def finished():
            runs = self.all("runs")
            return len(runs) >= count and all(run["finished_at"] for run in runs) and runs

        return wait_until(finished, f"{count} finished runs", timeout)
