"""`fluxo up` after the set-up: keeps web and worker alive. Knows nothing of Django, so it stays small."""

import http.client
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from fluxo.processes import lifeline

BANNER = "FLUXO_INTERNAL_BANNER"
_CHECK_EVERY = 0.25
_FROZEN_AFTER_CHECKS = 60
_RESTART_PAUSE = 1.0
_SHORT_LIFE = 30
_KEEPS_DYING = 3
_STOP_GRACE = 15


class Child:
    def __init__(self, name: str, arguments: list[str]) -> None:
        self.name, self.arguments = name, arguments
        self.early_deaths = 0
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", *self.arguments], stdin=subprocess.DEVNULL
        )
        self.started = time.monotonic()

    def restart_if_dead(self) -> None:
        lived = time.monotonic() - self.started
        if self.process.poll() is None or lived < _RESTART_PAUSE:
            return
        print(f"{self.name} ended with code {self.process.returncode}; starting it again.", file=sys.stderr)
        self.early_deaths = self.early_deaths + 1 if lived < _SHORT_LIFE else 0
        if self.early_deaths >= _KEEPS_DYING:
            print(
                f"Fluxo is not working: {self.name} keeps dying ({self.early_deaths} times in a row). "
                "The cause is in the lines above.",
                file=sys.stderr,
            )
        self.start()

    def wait_or_kill(self) -> None:
        try:
            self.process.wait(_STOP_GRACE)
        except subprocess.TimeoutExpired:
            self.process.kill()


class Pulses:
    """Ends a frozen child, which on SQLite is the only way to take its lock back."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.silent: dict[Path, tuple[int, int]] = {}

    def end_frozen(self) -> None:
        # Counting checks, not seconds, spares the children when the whole machine was asleep.
        seen = {}
        for path in self.folder.iterdir():
            pulse = path.stat().st_mtime_ns
            last, checks = self.silent.get(path, (0, 0))
            seen[path] = (pulse, checks + 1 if pulse == last else 0)
            if seen[path][1] > _FROZEN_AFTER_CHECKS:
                path.unlink()
                _kill_descendant(int(path.name))
        self.silent = seen


def _kill_descendant(pid: int) -> None:
    with suppress(ProcessLookupError):
        # The process may be long gone, and its id in use by another program.
        if os.getpgid(pid) == os.getpgrp():
            os.kill(pid, signal.SIGKILL)


def _is_ready(host: str, port: int) -> bool:
    connection = http.client.HTTPConnection(
        {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port, timeout=2
    )
    try:
        connection.request("GET", "/healthz/workers")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def supervise(host: str, port: int, workers: int) -> None:
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    banner = os.environ.pop(BANNER, "")
    with tempfile.TemporaryDirectory(prefix="fluxo-") as folder:
        os.environ[lifeline.PULSE_FOLDER] = folder
        lifeline.offer()
        pulses = Pulses(Path(folder))
        children = [
            Child("web", ["fluxo.processes.web", host, str(port), str(workers)]),
            Child("worker", ["fluxo", "worker", "--beat"]),
        ]
        while not stopping.wait(_CHECK_EVERY):
            for child in children:
                child.restart_if_dead()
            pulses.end_frozen()
            if banner and _is_ready(host, port):
                print(banner, flush=True)
                banner = ""
        for child in children:
            child.process.terminate()
        for child in children:
            child.wait_or_kill()


if __name__ == "__main__":
    supervise(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
