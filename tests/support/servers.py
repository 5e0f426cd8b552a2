"""Throwaway PostgreSQL and Redis servers on free ports."""

import atexit
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

import psycopg
import redis

SCALED = os.environ.get("FLUXO_TEST_DATABASE") == "postgres"


def wait_until(condition, what="the condition", timeout=60):
    """Returns the condition's first true value."""
    end = time.monotonic() + timeout
    while True:
        asked = time.monotonic()
        if value := condition():
            return value
        assert asked < end, f"Waited {timeout} s for {what}."
        # A costly question is asked less often, or it would take the processor from what it waits for.
        time.sleep(min(0.5, max(0.03, 3 * (time.monotonic() - asked))))


def free_port():
    """From below the range that the system hands to clients, so that none takes it during a restart."""
    while True:
        port = 10000 + uuid.uuid4().int % 20000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


def scratch_folder():
    folder = Path(tempfile.mkdtemp(prefix="fluxo-test-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def postgres_bin():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return Path(initdb).parent if initdb else None


def missing_for_scaled():
    if not postgres_bin() or not shutil.which("redis-server"):
        return "install them with `apt-get install postgresql redis-server`."
    return None


class Server:
    process = None
    stop_signal = signal.SIGTERM

    def start(self):
        self.process = subprocess.Popen(
            self.command(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **self.how
        )
        atexit.register(self.stop)
        wait_until(self.answers, type(self).__name__)
        return self

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(self.stop_signal)
            self.process.wait(60)


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # at once, like a crash

    def __init__(self, durable=False):
        self.port, self.folder, self.durable = free_port(), scratch_folder(), durable
        self.how = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.folder, "postgres")
            self.how["user"] = "postgres"
        initdb = [
            postgres_bin() / "initdb",
            "-D",
            "data",
            "-U",
            "fluxo",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run([*initdb, "--locale=C.UTF-8"], check=True, capture_output=True, **self.how)

    def command(self):
        options = ["listen_addresses=127.0.0.1", "unix_socket_directories="] + (
            [] if self.durable else ["fsync=off"]
        )
        return [
            postgres_bin() / "postgres",
            "-D",
            "data",
            "-p",
            str(self.port),
            *(f"--{each}" for each in options),
        ]

    @property
    def version(self):
        return (self.folder / "data/PG_VERSION").read_text().strip()

    def url(self, database):
        return f"postgres://fluxo@127.0.0.1:{self.port}/{database}"

    def answers(self):
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True

    def create_database(self, template="template1", name=None):
        name = name or f"fluxo_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name


class Redis(Server):
    def __init__(self):
        self.port, self.how = free_port(), {"cwd": scratch_folder()}
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis(port=self.port, host="127.0.0.1", retry=None)

    def command(self):
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def answers(self):
        try:
            return self.client.ping()
        except redis.RedisError:
            return False


@cache
def shared_postgres():
    return Postgres().start()


@cache
def shared_redis():
    return Redis().start()
