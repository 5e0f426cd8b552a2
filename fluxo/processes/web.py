"""The web server's own process. Django is loaded in its workers only, which keeps this one small."""

import sys

from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

from fluxo.processes import lifeline

# Callers wait together for one commit, and a slow upload holds a thread, so there are more than cores.
_THREADS = 64


def serve(host: str, port: int, workers: int, application: str = "fluxo.wsgi:application") -> None:
    lifeline.hold()
    lifeline.offer()
    Granian(
        application,
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        workers=workers,
        blocking_threads=_THREADS,
        backpressure=1024,
        workers_kill_timeout=10,
        log_level=LogLevels.error,
    ).serve()


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
