"""A whole database in one file, which either kind of database and any later release can read.

The file is gzipped JSON, a value a line: a header that names the applied migrations, then for each table its
name and columns followed by its rows, then null. Rows are read and written through the models as they
were at those migrations, so a restore builds that schema, fills it, and then upgrades it.
"""

import gzip
import os
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import msgspec
from django.core.management.color import no_style
from django.db import connection, models, transaction
from django.db.migrations.executor import MigrationExecutor

from fluxo import __version__, jsontext
from fluxo.core import installation, secret_key
from fluxo.db import is_postgres
from fluxo.db.fields import JsonText
from fluxo.schema.problems import Refused

FORMAT = 1
_ROWS_READ_AT_ONCE = 100
_BYTES_WRITTEN_AT_ONCE = 2 * 1024**2
Migration = tuple[str, str]


def _models_at(executor: MigrationExecutor, migrations: list[Migration]) -> dict[str, Any]:
    apps = executor.loader.project_state(migrations).apps
    return {model._meta.db_table: model for model in apps.get_models(include_auto_created=True)}


@contextmanager
def _snapshot() -> Iterator[None]:
    """Read from one consistent view of the database, without making writers wait."""
    with connection.cursor() as cursor:
        if is_postgres():
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                yield
            return
        cursor.execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _lines() -> Iterator[Any]:
    executor = MigrationExecutor(connection)
    if not (
        applied := sorted(key for key in executor.loader.applied_migrations if key in executor.loader.graph)
    ):
        raise Refused("The database is empty. Check FLUXO_HOME or DATABASE_URL.")
    key = secret_key.configured()[0]
    yield {"fluxo_backup": FORMAT, "release": __version__, "key": key, "migrations": applied}
    for table, model in _models_at(executor, applied).items():
        columns = [field.attname for field in model._meta.concrete_fields]
        yield {"table": table, "columns": columns}
        holds_files = any(isinstance(field, models.BinaryField) for field in model._meta.concrete_fields)
        rows = model._base_manager.order_by().values_list(*columns)
        yield from rows.iterator(1 if holds_files else _ROWS_READ_AT_ONCE)
    yield None


def back_up(path: Path) -> int:
    """Return the number of rows. The file appears whole or not at all, and only its owner can read it."""
    rows = 0
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with (draft := Path(folder, "backup")).open("wb") as raw:
            draft.chmod(0o600)
            with gzip.GzipFile("", "wb", 3, raw) as file, _snapshot():
                for line in _lines():
                    file.write(jsontext.encode(line) + b"\n")
                    rows += isinstance(line, tuple)
            raw.flush()
            os.fsync(raw.fileno())
        draft.replace(path)
    return rows


def _header(path: Path) -> dict[str, Any]:
    """Reads the file to its end, so that a damaged one is refused before anything is changed."""
    try:
        with gzip.open(path) as file:
            header = last = jsontext.loads(file.readline())
            for line in file:
                last = line
    except (EOFError, gzip.BadGzipFile, zlib.error, jsontext.DecodeError):
        header = last = None
    if not isinstance(header, dict) or "fluxo_backup" not in header or last != b"null\n":
        raise Refused(f"{path} is not a whole Fluxo backup.")
    return header


def restore(path: Path, *, other_key: bool = False) -> int:
    """Restore a backup into a database without organizations, and return the number of rows."""
    header, executor = _header(path), MigrationExecutor(connection)
    wanted: list[Migration] = [(app, name) for app, name in header["migrations"]]
    if header["fluxo_backup"] > FORMAT or any(key not in executor.loader.graph for key in wanted):
        raise Refused(
            f"This backup is from Fluxo {header['release']}, or needs a package that is not installed."
        )
    if not other_key and header["key"] not in secret_key.configured():
        raise Refused(
            "This backup was made under another secret key. Set FLUXO_SECRET_KEY to that one; the embedded "
            "set-up keeps it in FLUXO_HOME/secret_key. If it is lost, add --other-key and enter credentials again."
        )
    tables, applied = _models_at(executor, wanted), set(executor.loader.applied_migrations)
    if applied and (applied != set(wanted) or tables["core_organization"]._base_manager.exists()):
        raise Refused("This database is in use. Restore into a new one, before anything else starts on it.")
    for target in wanted:
        if target not in executor.loader.applied_migrations:
            executor.migrate([max(key for key in wanted if key[0] == target[0])])
            executor = MigrationExecutor(connection)
    with transaction.atomic(), connection.cursor() as cursor, gzip.open(path) as file:
        if is_postgres():  # or the row triggers would take each contact for a change
            cursor.execute("SET LOCAL fluxo.own_write = 'on'")
        connection.ops.execute_sql_flush(connection.ops.sql_flush(no_style(), list(tables)))
        file.readline()
        rows = _load(file, tables)
        for statement in connection.ops.sequence_reset_sql(no_style(), list(tables.values())):
            cursor.execute(statement)
    installation.migrate()
    if other_key:
        secret_key.adopt()
    return rows


def _reader(field: Any) -> Callable[[Any], Any]:
    if isinstance(field, JsonText):
        return lambda value: value
    if isinstance(field, models.JSONField):  # a library's column, which has floats and takes no Decimal
        return lambda value: msgspec.json.decode(jsontext.encode(value))
    if isinstance(field, models.DurationField):
        return lambda value: value and msgspec.convert(value, timedelta)
    return lambda value: None if value is None else field.to_python(value)


def _load(file: gzip.GzipFile, tables: dict[str, Any]) -> int:
    model: Any = None
    readers: dict[str, Callable[[Any], Any]] = {}
    batch: list[Any] = []
    count = size = 0
    for line in file:
        value = jsontext.loads(line)
        if batch and (not isinstance(value, list) or size > _BYTES_WRITTEN_AT_ONCE):
            model._base_manager.bulk_create(batch, batch_size=500)
            batch, size, count = [], 0, count + len(batch)
        if isinstance(value, list):
            batch.append(
                model(**{name: read(own) for (name, read), own in zip(readers.items(), value, strict=True)})
            )
            size += len(line)
        elif value:
            model = tables[value["table"]]
            readers = {name: _reader(model._meta.get_field(name)) for name in value["columns"]}
    return count
