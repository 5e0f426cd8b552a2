"""Keeps one bad row from failing the batch that it is in."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from django.db import connection
from psycopg.errors import IdleInTransactionSessionTimeout

from fluxo import db

logger = logging.getLogger(__name__)

T = TypeVar("T")


def isolate(
    items: Sequence[T], write: Callable[[Sequence[T]], object], set_aside: Callable[[T, Exception], object]
) -> None:
    """Write the items in order. A batch that fails or times out is halved, until the item at fault is alone.

    `write` must be atomic. An outage of the database is no item's fault, so it is raised.
    """
    error = _attempt(items, write) if items else None
    if error and len(items) == 1 and _timed_out(error):  # the process may have been frozen instead
        error = _attempt(items, write)
    if error is None:
        return
    if len(items) == 1:
        logger.error("One item of a batch failed, and is set aside.", exc_info=error)
        set_aside(items[0], error)
        return
    middle = len(items) // 2
    for half in (items[:middle], items[middle:]):
        isolate(half, write, set_aside)


def _attempt(items: Sequence[T], write: Callable[[Sequence[T]], object]) -> Exception | None:
    try:
        write(items)
    except db.UNAVAILABLE as error:
        # A time-out ends the session, and with it any transaction around this one.
        if connection.in_atomic_block or not _timed_out(error):
            raise
        db.release()
        return error
    except Exception as error:
        return error
    return None


def _timed_out(error: BaseException | None) -> bool:
    while error and not isinstance(error, IdleInTransactionSessionTimeout):
        error = error.__cause__ or error.__context__
    return error is not None
