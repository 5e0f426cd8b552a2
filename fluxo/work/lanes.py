"""The threads of a worker: a lane per queue, a listener, and a clock."""

import os
import socket
import threading
import time
from collections.abc import Sequence

from django.utils import timezone

from fluxo import db
from fluxo.work import leases, listeners, periodic, queues, wake
from fluxo.work.models import Heartbeat

_LOOK_EVERY = 1.0
_LINGER_PAUSE = 0.01
# Leaves the interpreter to the calls that a turn has started, and lets the next batch grow.
_BREATHER = 0.004
_CLOCK_PAUSE = 0.5
_HEARTBEAT_EVERY = 5.0
_SWEEP_AT_LEAST_EVERY = 15.0
_STOP_GRACE = 5.0


class Worker:
    def __init__(self, names: Sequence[str], offers: Sequence[str] = ()) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.queues, self.offers = list(names), list(offers)
        self._stopping = threading.Event()
        self._lanes = [
            threading.Thread(target=self._lane, args=(name,), name=name, daemon=True) for name in names
        ]

    def start(self) -> None:
        wake.local.update({name: threading.Event() for name in self.queues})
        for lane in self._lanes:
            lane.start()
        threading.Thread(target=self._clock, name="clock", daemon=True).start()
        threading.Thread(
            target=listeners.listen, args=(self._stopping,), name="listener", daemon=True
        ).start()

    def stop(self) -> None:
        self._stopping.set()
        for woken in wake.local.values():
            woken.set()
        end = time.monotonic() + 2 * _STOP_GRACE
        for lane in self._lanes:
            lane.join(max(0, end - time.monotonic()))
        if not self.offers:  # an agent stays listed, with when it was last seen
            with db.log_and_continue("Signing off"):
                Heartbeat.objects.filter(name=self.name).delete()

    def _lane(self, name: str) -> None:
        woken = wake.local[name]
        drains = [make(queues.Lane(name, self.offers, woken.set)) for make in queues.drains[name]]
        last_work = 0.0
        while not self._stopping.is_set():
            woken.clear()
            worked = False
            for drain in drains:
                with db.log_and_continue(name):
                    worked |= drain.turn()
            if worked:
                last_work = time.monotonic()
                self._stopping.wait(_BREATHER)
            else:
                woken.wait(
                    _LINGER_PAUSE if time.monotonic() - last_work < wake.QUIET_SECONDS else _LOOK_EVERY
                )
        _wind_down(name, drains)

    def _clock(self) -> None:
        last_heartbeat = -_HEARTBEAT_EVERY
        while not self._stopping.is_set():
            with db.log_and_continue("The worker's clock"):
                if time.monotonic() - last_heartbeat >= _HEARTBEAT_EVERY:
                    Heartbeat(self.name, self.queues, self.offers, timezone.now()).save()
                    last_heartbeat = time.monotonic()
                for model in queues.leased_models:
                    while leases.release_due(model):
                        pass
            if queues.HOUSEKEEPING in self.queues:  # alarms must sound without beat or the broker too
                periodic.sweep.run_unless_run_within(_SWEEP_AT_LEAST_EVERY)
            self._stopping.wait(_CLOCK_PAUSE)


def _wind_down(name: str, drains: list[queues.Drain]) -> None:
    end = time.monotonic() + _STOP_GRACE
    for drain in drains:
        with db.log_and_continue(name):
            while drain.in_hand() and time.monotonic() < end:
                drain.wind_down()
                time.sleep(_LINGER_PAUSE)
            drain.give_back()
