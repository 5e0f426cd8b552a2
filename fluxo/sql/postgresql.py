"""PostgreSQL. Values travel apart from the statement, so the server never reads one as SQL.

Psycopg's cursors either hold a whole result in memory or refuse a statement without rows, so statements go
through its libpq wrapper, in single-row mode.
"""

import os
import re
import selectors
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain
from tempfile import NamedTemporaryFile
from typing import Any

import psycopg
from psycopg import errors, postgres
from psycopg.adapt import Buffer, Loader, PyFormat, Transformer
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult
from psycopg.types.numeric import Int4

from fluxo.outbound import addresses
from fluxo.sql import values as read
from fluxo.sql.session import CONNECT_SECONDS, Result, Session, SqlError
from fluxo.sql.statements import Statement
from fluxo.sql.values import Bound

_NO_FILE = f"{os.devnull}/none"
# Or libpq would lend the worker's own password file, certificate, Kerberos ticket and PGOPTIONS to a user's server.
_NOTHING_OF_THE_WORKERS = {
    "passfile": _NO_FILE,
    "sslcertmode": "disable",
    "gssencmode": "disable",
    "require_auth": "none,password,md5,scram-sha-256",
    "options": "",
}
_SSL_MODES = {"verify": "verify-full", "require": "require", "off": "disable"}
_LASTING = re.compile(
    "authentication|does not exist|pg_hba|certificate|support SSL|no password|permission denied"
)
_TRANSIENT = ("08", "40", "53", "55P03", "57", "58")  # classes and codes of SQLSTATE
_TIMES = {postgres.types[name].oid for name in ("date", "timestamp", "timestamptz")}
_READ_BY_PSYCOPG = ("bool", "bytea", "int2", "int4", "int8", "oid", "text")
_READERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("numeric", "float4", "float8"), read.read_number),
    **dict.fromkeys(("timestamp", "timestamptz"), read.read_timestamp),
    **dict.fromkeys(("json", "jsonb"), read.read_json),
}


def _loader(reader: Callable[[str], Any]) -> type[Loader]:
    class Reading(Loader):
        def load(self, data: Buffer) -> Any:
            return reader(str(data, "utf-8"))

    return Reading


_LOADERS = {
    info.oid: _loader(_READERS.get(info.name, str))
    for info in postgres.types
    if info.name not in _READ_BY_PSYCOPG
}


class EngineSession(Session):
    connection: psycopg.Connection[Any] | None = None

    def open(self) -> None:
        self.connection = self._connect()
        self.libpq = self.connection.pgconn
        with socket.socket(fileno=socket.dup(self.libpq.socket)) as copy:
            self.deadline.watch(copy)
        for oid, loader in _LOADERS.items():
            self.connection.adapters.register_loader(oid, loader)
        self._begin()

    def _connect(self) -> psycopg.Connection[Any]:
        fields, ips = self.fields, addresses.allowed(self.fields.host, self.fields.port_number)
        try:
            with _trusted_file(fields) as trusted:
                return psycopg.connect(
                    # With `hostaddr`, libpq resolves nothing and uses `host` only to check the certificate.
                    hostaddr=",".join(ips),
                    host=",".join([fields.host] * len(ips)),
                    port=fields.port_number,
                    dbname=fields.name,
                    user=fields.username,
                    password=fields.password or "",
                    sslmode=_SSL_MODES[fields.tls],
                    sslrootcert=trusted,
                    connect_timeout=max(2, int(min(CONNECT_SECONDS, self.seconds / len(ips)))),
                    client_encoding="utf8",
                    application_name="Fluxo",
                    autocommit=True,
                    **_NOTHING_OF_THE_WORKERS,  # type: ignore[arg-type]
                )
        except psycopg.Error as error:
            reason = " ".join(
                str(error).splitlines()[0].rpartition("failed: ")[2].removeprefix("FATAL:").split()
            )
            raise self.not_connected(reason, transient=not _LASTING.search(str(error))) from None

    def _begin(self) -> None:
        """The settings are local, because a pooler may hand this connection to someone else afterwards."""
        self._command(
            f"BEGIN {'READ ONLY' if self.read_only else ''};"
            f"SET LOCAL statement_timeout = {max(1, int(self.seconds * 1000))};"
            "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL standard_conforming_strings = on"
        )

    def _command(self, sql: str) -> None:
        assert self.connection
        with self._worded():
            self.connection.execute(sql.encode())

    def run(self, statement: Statement, values: Mapping[str, Bound]) -> Result:
        with self._worded():
            results = self._start(statement, values)
            first = next(results)
        columns = {n: (first.fname(n) or b"").decode() for n in range(first.nfields)}
        if not columns:
            with self._worded():
                return Result(changed=[first, *results][-1].command_tuples or 0)
        times = [name for n, name in columns.items() if first.ftype(n) in _TIMES]
        return Result(list(columns.values()), times, self._values(first, results))

    def _start(self, statement: Statement, values: Mapping[str, Bound]) -> Iterator[PGresult]:
        """Text and null take the type that their place asks for. Where the server finds none, they are text.

        That happens in `:a IS NULL` or `concat(:a)`. The server says so while it parses, before anything has run.
        """
        as_text: set[int] | None = None
        while True:
            sql, names = _numbered(statement, as_text)
            results = self._send(sql, [values[name] for name in names])
            try:
                return chain([next(results)], results)
            except (errors.IndeterminateDatatype, errors.AmbiguousParameter) as error:
                number = re.search(r"\$(\d+)", error.diag.message_primary or "")
                if not number or int(number[1]) in (as_text or ()):
                    raise
                as_text = set() if as_text is None else as_text | {int(number[1])}
            self._command("ROLLBACK")
            self._begin()

    def _send(self, sql: str, values: list[Bound]) -> Iterator[PGresult]:
        # As for a literal. Psycopg would choose smallint, in which 200 * 200 overflows.
        typed = [Int4(value) if type(value) is int and abs(value) < 2**31 else value for value in values]
        adapter = Transformer(self.connection)
        dumped = adapter.dump_sequence(typed, [PyFormat.TEXT] * len(typed))
        self.libpq.send_query_params(sql.encode(), dumped, adapter.types)
        self.libpq.set_single_row_mode()
        while self.libpq.flush():
            self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE)
        while result := self._next_result():
            if result.status == ExecStatus.FATAL_ERROR:
                while self._next_result():
                    pass
                raise errors.error_from_result(result)
            if result.status in (ExecStatus.COPY_IN, ExecStatus.COPY_OUT):
                raise SqlError("COPY from or to the client is not possible here. Use INSERT or SELECT.")
            yield result

    def _next_result(self) -> PGresult | None:
        while self.libpq.is_busy():
            self._wait(selectors.EVENT_READ)
        return self.libpq.get_result()

    def _wait(self, events: int) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self.libpq.socket, events)
            if not selector.select(self.deadline.remaining):
                raise self.timed_out()
        self.libpq.consume_input()

    def _values(self, first: PGresult, rest: Iterator[PGresult]) -> Iterator[tuple[Any, ...]]:
        adapter = Transformer(self.connection)
        with self._worded():
            for result in chain([first], rest):
                adapter.set_pgresult(result, set_loaders=result is first)
                yield from adapter.load_rows(0, result.ntuples, tuple)

    def commit(self) -> None:
        self._command("COMMIT")

    def close(self) -> None:
        if self.connection:
            self.connection.close()

    @contextmanager
    def _worded(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            code, reason = error.sqlstate, error.diag.message_primary or " ".join(str(error).split())
            if code == "57014" and "user request" not in reason:
                raise self.timed_out() from None
            raise self.refused(
                ". ".join(filter(None, (reason, error.diag.message_detail, error.diag.message_hint))),
                transient=code.startswith(_TRANSIENT)
                if code
                else isinstance(error, psycopg.OperationalError),
                writes=code == "25006" or "data-modifying" in reason,
            ) from None


def _numbered(statement: Statement, as_text: set[int] | None) -> tuple[str, list[str]]:
    """Return the statement with $1, $2…, and the name behind each. With `as_text`, each use has its own number."""
    names: list[str] = []

    def placeholder(name: str) -> str:
        if as_text is None and name in names:
            return f"${names.index(name) + 1}"
        names.append(name)
        return f"${len(names)}" + ("::text" if len(names) in (as_text or ()) else "")

    return statement.text(placeholder), names


@contextmanager
def _trusted_file(fields: Any) -> Iterator[str]:
    """Name the certificates to trust. Python knows where the system's are, and psycopg's own OpenSSL may not."""
    with ExitStack() as cleanup:
        if fields.tls != "verify":
            yield _NO_FILE
        elif fields.ca_certificate:
            file = cleanup.enter_context(NamedTemporaryFile(buffering=0))
            file.write(fields.ca_certificate.encode())
            yield file.name
        else:
            yield ssl.get_default_verify_paths().cafile or "system"
