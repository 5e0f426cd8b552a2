"""Brings the database up to date and makes the first admin."""

import fcntl
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection

from fluxo import home
from fluxo.core import secret_key
from fluxo.core.migrating import Migrator, Report
from fluxo.db import is_postgres
from fluxo.schema.problems import Refused

_MIGRATION_LOCK = 0x666C75786F


@contextmanager
def _alone() -> Iterator[None]:
    """Hold a lock, so that processes that start together migrate one after another."""
    if is_postgres():
        with (
            connection.wrap_database_errors,
            psycopg.connect(**connection.get_connection_params(), autocommit=True) as own,
        ):
            own.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
            yield
    else:
        home.make(settings.FLUXO_HOME)
        with (settings.FLUXO_HOME / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def migrate(*, only_if_empty: bool = False, report: Report | None = None) -> None:
    """Migrate the database. With `only_if_empty`, an upgrade is left to the operator, who may want a backup."""
    with _alone():
        migrator = Migrator(report)
        if only_if_empty and migrator.is_upgrade:
            raise Refused("The database is from an earlier release. Run `fluxo setup` to upgrade it.")
        if migrator.pending:
            migrator.migrate_all()


def prepare() -> None:
    """Set up an empty database. Refuse one that needs an upgrade, or another secret key."""
    migrate(only_if_empty=True)
    secret_key.check()


def sqlite_warning() -> str | None:
    """Tell of the WAL-reset bug (sqlite.org/wal.html), if the database is a SQLite that has it."""
    version = sqlite3.sqlite_version_info
    fixed_in = {(3, 44): (3, 44, 6), (3, 50): (3, 50, 7)}.get(version[:2], (3, 51, 3))
    if is_postgres() or version >= fixed_in:
        return None
    return (
        f"Warning: SQLite {sqlite3.sqlite_version} has a rare bug that can corrupt a database with several writers. "
        "For data that matters, use SQLite 3.51.3 or newer, or PostgreSQL."
    )


def create_first_admin() -> str | None:
    """Return the new admin's password, or None if there is an admin already."""
    with _alone():
        if User.objects.filter(is_superuser=True).exists() or User.objects.filter(username="admin").exists():
            return None
        password = secrets.token_urlsafe(12)
        User.objects.create_superuser("admin", password=password)
    return password
