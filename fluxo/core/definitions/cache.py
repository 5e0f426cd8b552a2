"""Caches definitions in memory. A counter in the database invalidates the cache within a second of an edit."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from django.db import transaction

from fluxo.work import counters

T = TypeVar("T")
COUNTER = "definitions"
_CHECK_EVERY = 0.5
_MAX_AGE = 60.0


class _State:
    def __init__(self, version: int | None = None) -> None:
        self.version = version
        self.entries: dict[Hashable, Any] = {}
        self.born = self.checked = time.monotonic()
        self.checking_until = 0.0


_state = _State()


class _Writer(threading.local):
    """What this thread's transaction has changed is nobody else's to see until it commits, and it may never."""

    active = False
    entries: dict[Hashable, Any]


_writer = _Writer()


def _current(check_now: bool = False) -> _State:
    global _state
    state, now = _state, time.monotonic()
    age = now - state.checked
    # While one thread checks, the others go on with what is still recent enough.
    if check_now or state.version is None or age > _CHECK_EVERY * (2 if now < state.checking_until else 1):
        state.checking_until = now + _CHECK_EVERY
        latest = counters.read(COUNTER)
        if latest != state.version or now - state.born > _MAX_AGE:
            state = _state = _State(latest)
        state.checked, state.checking_until = now, 0.0
    return state


def entries() -> dict[Hashable, Any]:
    """Return the cache itself, for loading many things at once."""
    if _writer.active:
        if transaction.get_connection().in_atomic_block:
            return _writer.entries
        _writer.active = False
    return _current().entries


def cached(key: Hashable, load: Callable[[], T]) -> T:
    """Return the cached value, or load it. None is not cached, so unknown names take no memory."""
    known = entries()
    if (value := known.get(key)) is None and (value := load()) is not None:
        known[key] = value
    return value  # type: ignore[return-value]


def version() -> int:
    return _current().version or 0


def refresh() -> None:
    """Check for edits now, for a caller that must not act on an outdated definition."""
    _current(check_now=True)


def hold_unchanged(known: int) -> bool:
    """Whether the definitions still have this version. If so, no edit commits before the caller's transaction."""
    return counters.hold(COUNTER) == known


def changed() -> None:
    """Invalidate the cache, in the transaction that changes a definition. Such transactions take turns."""
    counters.bump(COUNTER)
    _writer.active, _writer.entries = True, {}
    transaction.on_commit(forget)


def rolled_back() -> None:
    _writer.active = False


def forget() -> None:
    global _state
    _state, _writer.active = _State(), False
