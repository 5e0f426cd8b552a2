"""Ties a process to the one that started it. Knows nothing of Django."""

import os
import threading
import time
from pathlib import Path

PULSE_FOLDER = "FLUXO_INTERNAL_PULSES"
SUPERVISED = "FLUXO_INTERNAL_SUPERVISED"


def hold() -> None:
    """Exit when the parent is gone, so that no orphan keeps the port; show the supervisor a pulse."""
    if SUPERVISED in os.environ:
        threading.Thread(target=_watch, args=(os.getppid(),), name="lifeline", daemon=True).start()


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
