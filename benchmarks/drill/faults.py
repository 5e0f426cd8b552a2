"""Fluxo's processes, kept alive as an init system would, and what can happen to them."""

import signal
import threading
import time

ROLES = ("web", "worker", "worker", "beat", "beat")


class Site:
    def __init__(self, stack, lease):
        self.stack, self.lease, self.closing = stack, lease, threading.Event()
        self.processes = [self._start(role) for role in ROLES]
        self.keeper = threading.Thread(target=self._keep_alive, daemon=True)
        self.keeper.start()

    def _start(self, role):
        return (
            self.stack.start("web", "--port", self.stack.port) if role == "web" else self.stack.celery(role)
        )

    def _keep_alive(self):
        while not self.closing.wait(0.2):
            for index, process in enumerate(self.processes):
                if process.poll() is not None:
                    self.processes[index] = self._start(ROLES[index])

    def close(self):
        self.closing.set()
        self.keeper.join()

    def _one(self, role, random):
        return self.processes[random.choice([index for index, own in enumerate(ROLES) if own == role])]

    def kill_web(self, random):
        self.stack.kill(self._one("web", random))

    def kill_worker(self, random):
        self.stack.kill(self._one("worker", random))

    def kill_beat(self, random):
        self.stack.kill(self._one("beat", random))

    def freeze_worker(self, random):
        self.stack.kill(frozen := self._one("worker", random), signal.SIGSTOP)
        time.sleep(self.lease + 2)
        self.stack.kill(frozen, signal.SIGCONT)

    def empty_redis(self, random):
        self.stack.redis.client.flushall()

    def stop_redis(self, random):
        self.stack.redis.stop()
        time.sleep(random.uniform(0.5, 3))
        self.stack.redis.start()

    def crash_postgres(self, random):
        self.stack.postgres.stop()
        time.sleep(random.uniform(0, 2))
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
