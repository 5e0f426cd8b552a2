"""Parses feeds in a separate process, which runs this module.

feedparser has patterns that take quadratic time and hold the interpreter's lock meanwhile: 40 KB of the wrong
text would stop a whole worker for seconds. A thread cannot be interrupted there; a process can.
It starts quickly because it imports nothing of Django, and one is kept for the next feed.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from queue import Empty, Full, Queue

from triggers.kinds.feed import json_feed, xml_feed
from triggers.kinds.feed.entries import BadFeed, Feed

_room = threading.Semaphore(8)
_idle: Queue[subprocess.Popen[bytes]] = Queue(1)


def read(body: bytes, charset: str | None, seconds: float) -> Feed | None:
    """Parse a feed, or return None if the document is not one. Raises `BadFeed`."""
    with _room:
        process = _take()
        assert process.stdin and process.stdout
        try:
            pickle.dump((body, charset, seconds), process.stdin)
            process.stdin.flush()
            result: Feed | BadFeed | None = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            _end(process)
            how = (
                f"within {seconds:.0f} s"
                if process.returncode == -signal.SIGALRM
                else "as its reader stopped"
            )
            raise BadFeed(f"The feed could not be read {how}.") from None
        try:
            _idle.put_nowait(process)
        except Full:
            _end(process)
    if isinstance(result, BadFeed):
        raise result
    return result


def _take() -> subprocess.Popen[bytes]:
    with suppress(Empty):
        if (process := _idle.get_nowait()).poll() is None:
            return process
        _end(process)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


def _parsed(body: bytes, charset: str | None) -> Feed | BadFeed | None:
    try:
        if body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
            return json_feed.read(body)
        return xml_feed.read(body, charset)
    except BadFeed as error:
        return error
    except Exception as error:  # feedparser has no error of its own
        return BadFeed(f"The feed cannot be read ({type(error).__name__}).")


def _serve() -> None:
    """Parse documents until the parent closes the pipe or dies."""
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            _response(*pickle.load(sys.stdin.buffer))


def _response(body: bytes, charset: str | None, seconds: float) -> None:
    signal.setitimer(
        signal.ITIMER_REAL, max(seconds, 0.001)
    )  # its signal ends the process; 0 would not set it
    result = _parsed(body, charset)
    signal.setitimer(signal.ITIMER_REAL, 0)
    pickle.dump(result, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
