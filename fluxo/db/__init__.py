"""Helpers for connections, outages and statistics."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import InterfaceError, InternalError, OperationalError, connection, models, transaction

logger = logging.getLogger(__name__)

# The database is unavailable, full, or ended this session: the work is fine, and can be tried again.
UNAVAILABLE = (OperationalError, InterfaceError, InternalError)


def is_postgres() -> bool:
    return connection.vendor == "postgresql"


def single_write() -> AbstractContextManager[object]:
    """For one statement. It needs no transaction, except on SQLite, where writers queue for theirs."""
    return nullcontext() if is_postgres() else transaction.atomic()


def refresh_statistics(model: type[models.Model]) -> None:
    """Update the statistics of PostgreSQL's planner, which on its own learns of a bulk load late or never."""
    if is_postgres():
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {model._meta.db_table}")


def release() -> None:
    """Give this thread's connection back to the pool. Call it before waiting for the network."""
    if not connection.in_atomic_block:
        connection.close_if_unusable_or_obsolete()


def log_unavailable(what: str, error: BaseException) -> None:
    """Only the first line is logged, since later ones can quote users' data."""
    cause = str(error).partition("\n")[0]
    if getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_IOERR"):
        cause += " (the disk may be full)"
    logger.warning("%s waits for the database: %s", what, cause)


@contextmanager
def log_and_continue(what: str, *, keep_connection: bool = False) -> Iterator[None]:
    """Log any error and suppress it, so that a background loop goes on."""
    is_sound = False
    try:
        yield
        is_sound = True
    except UNAVAILABLE as error:
        log_unavailable(what, error)
    except Exception:
        logger.exception("%s failed", what)
    finally:
        if not (keep_connection and is_sound):
            release()
