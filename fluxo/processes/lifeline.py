"""Ties a process to the one that started it. Knows nothing of Django."""

import os
import threading
import time
from pathlib import Path

PULSE_FOLDER = "FLUXO_INTERNAL_PULSES"
_PARENT = "FLUXO_INTERNAL_PARENT"


def offer() -> None:
    """Name this process to its children, which cannot ask the system if it dies while they load."""
    os.environ[_PARENT] = str(os.getpid())


def hold() -> None:
    """Exit when the parent is gone, so that no orphan keeps the port; show the supervisor a pulse."""
    if parent := os.environ.get(_PARENT):
        threading.Thread(target=_watch, args=(int(parent),), name="lifeline", daemon=True).start()


def _watch(parent: int) -> None:
    folder = os.environ.get(PULSE_FOLDER)
    while os.getppid() == parent:
        if folder:
            _pulse(Path(folder, str(os.getpid())))
        time.sleep(0.25)
    os._exit(1)


def _pulse(path: Path) -> None:
    try:
        path.touch()
    except OSError:  # a full disk is no reason to stop watching the parent
        return
