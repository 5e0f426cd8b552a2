"""Fluxo's processes, kept alive as an init system would, and what can happen to them."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

# With one worker dead and one frozen, the third takes over their work.
ROLES = ("web", "worker", "worker", "worker", "beat", "beat")
_SPREAD_SECONDS = 3


class Site:
    def __init__(self, stack, lease, roles=ROLES):
        self.stack, self.lease, self.closing = stack, lease, threading.Event()
        self.worker_deaths = []
        self._lock, self._redis_lock, self._struck = threading.Lock(), threading.Lock(), set()
        self._roles = {self._start(role): role for role in roles}  # the oldest first
        self._keeper = threading.Thread(target=self._keep_alive, daemon=True)
        self._keeper.start()

    def _start(self, role):
        return (
            self.stack.start("web", "--port", self.stack.port) if role == "web" else self.stack.celery(role)
        )

    def _keep_alive(self):
        while not self.closing.wait(0.1):
            with self._lock:
                for process in [each for each in self._roles if each.poll() is not None]:
                    role = self._roles.pop(process)
                    self._roles[self._start(role)] = role

    def close(self):
        self.closing.set()
        self._keeper.join()

    def strike(self, faults, random):
        """Let these faults overlap, and return when all have ended."""

        def happen(fault, own):
            time.sleep(own.uniform(0, _SPREAD_SECONDS * len(faults) / len(FAULTS)))
            fault(self, own)

        with ThreadPoolExecutor(len(faults)) as threads:
            list(threads.map(happen, faults, [Random(random.random()) for _ in faults]))

    @contextmanager
    def _oldest(self, role):
        """A process that has only just started would have nothing in hand."""
        with self._lock:
            process = next(
                each for each, own in self._roles.items() if own == role and each not in self._struck
            )
            self._struck.add(process)
        yield process
        self._struck.remove(process)

    def _kill(self, role):
        with self._oldest(role) as process:
            self.stack.kill(process)

    def kill_web(self, random):
        self._kill("web")

    def kill_worker(self, random):
        self._kill("worker")
        self.worker_deaths.append(time.monotonic())

    def kill_beat(self, random):
        self._kill("beat")

    def kill_all_workers(self):
        with self._lock:
            for process in [each for each, role in self._roles.items() if role == "worker"]:
                self.stack.kill(process)
            self.worker_deaths.append(time.monotonic())

    def freeze_worker(self, random):
        with self._oldest("worker") as frozen:
            self.stack.kill(frozen, signal.SIGSTOP)
            time.sleep(self.lease + 1.5)
            self.stack.kill(frozen, signal.SIGCONT)

    def empty_redis(self, random):
        with self._redis_lock:
            self.stack.redis.client.flushall()

    def stop_redis(self, random):
        with self._redis_lock:
            self.stack.redis.stop()
            time.sleep(random.uniform(0.5, 3))
            self.stack.redis.start()

    def crash_postgres(self, random):
        self.stack.postgres.stop()
        time.sleep(random.uniform(0, 1.5))
        self.stack.postgres.start()


FAULTS = (
    Site.kill_web,
    Site.kill_worker,
    Site.kill_beat,
    Site.freeze_worker,
    Site.empty_redis,
    Site.stop_redis,
    Site.crash_postgres,
)
