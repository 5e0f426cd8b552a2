"""MySQL and MariaDB.

PyMySQL has no bound parameters, so values are written into the statement. Text and bytes are written as
hexadecimal digits, which leaves nothing to escape under any `sql_mode` or character set.
"""

import math
import re
import ssl
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pymysql
from pymysql.constants import CLIENT, FIELD_TYPE
from pymysql.cursors import SSCursor

from fluxo import outbound
from fluxo.sql import values as read
from fluxo.sql.session import CONNECT_SECONDS, Result, Session, SqlError
from fluxo.sql.statements import Statement
from fluxo.sql.values import Bound

_TIMED_OUT = (1969, 3024)  # MariaDB's and MySQL's
_READ_ONLY = 1792
# Too many connections, shutting down, lock waits and deadlocks, killed, connection lost.
_TRANSIENT = (1040, 1203, 1053, 1205, 1213, 1317, 1927, 2003, 2006, 2013)
_TIMES = (FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP)
_INTEGERS = (FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG, FIELD_TYPE.LONGLONG)
_FRACTIONS = (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL, FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE)
_READERS: dict[Any, Any] = {
    **dict.fromkeys((*_INTEGERS, FIELD_TYPE.YEAR), int),
    **dict.fromkeys(_FRACTIONS, read.read_number),
    **dict.fromkeys((FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP), read.read_timestamp),
    FIELD_TYPE.JSON: read.read_json,
    FIELD_TYPE.BIT: int.from_bytes,
}
_WRITTEN_VALUE = re.compile(r"(_utf8mb4 |_binary )?0x[0-9a-f]+")
_MOST_DIGITS = 400  # more than a DOUBLE has before its point


class EngineSession(Session):
    connection: Any = None
    cursor: Any = None

    def open(self) -> None:
        self._connect()
        if "MariaDB" in self.connection.get_server_info():
            limit = f"max_statement_time = {self.seconds:.3f}"
        else:
            limit = f"max_execution_time = {int(self.seconds * 1000)}"
        with self._worded():
            # The mode makes the server see quotes where `statements` saw them.
            self.connection.query(
                f"SET SESSION {limit}, lock_wait_timeout = {math.ceil(self.seconds) + 1},"
                " sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '')"
            )
            self.connection.query(f"START TRANSACTION {'READ ONLY' if self.read_only else ''}")

    def _connect(self) -> None:
        fields = self.fields
        connection = pymysql.Connection(
            host=fields.host,
            user=fields.username,
            password=(fields.password or "").encode(),
            database=fields.name,
            charset="utf8mb4",
            ssl=_tls(fields),
            ssl_disabled=fields.tls == "off",
            conv=_READERS,
            client_flag=CLIENT.FOUND_ROWS,  # an UPDATE counts the rows that it matched, as on PostgreSQL
            local_infile=False,
            autocommit=None,
            defer_connect=True,
        )
        with outbound.Deadline(CONNECT_SECONDS) as greeting:
            checked = outbound.connect(fields.host, fields.port_number, CONNECT_SECONDS)
            self.deadline.watch(checked)
            try:
                connection.connect(checked)
            except (pymysql.Error, ValueError, IndexError, struct.error) as error:
                if greeting.passed or not isinstance(error, pymysql.Error):
                    raise self.not_connected("no MySQL server responds there", transient=True) from None
                (code, reason), cause = _parts(error), getattr(error, "original_exception", None)
                if isinstance(cause, ssl.SSLCertVerificationError):
                    code, reason = 0, f"its certificate is not trusted ({cause.verify_message})"
                raise self.not_connected(reason, transient=code in _TRANSIENT) from None
        self.connection = connection

    def run(self, statement: Statement, values: Mapping[str, Bound]) -> Result:
        self.cursor = self.connection.cursor(SSCursor)
        with self._worded():
            changed = self.cursor.execute(statement.text(lambda name: _literal(values[name])))
        if not (columns := self.cursor.description):
            return Result(changed=changed)
        times = [column[0] for column in columns if column[1] in _TIMES]
        return Result([column[0] for column in columns], times, self._values())

    def _values(self) -> Iterator[tuple[Any, ...]]:
        with self._worded():
            yield from self.cursor.fetchall_unbuffered()

    def commit(self) -> None:
        with self._worded():
            self.cursor.close()  # a procedure may have further results, and an error among them
            self.connection.commit()

    def close(self) -> None:
        if self.cursor:
            # PyMySQL would read all remaining rows when it collects these, and has no public way to stop that.
            if self.cursor._result:
                self.cursor._result.unbuffered_active = False
            self.cursor.connection = None
        if self.connection:
            self.connection.close()

    @contextmanager
    def _worded(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError:  # PyMySQL's response to a server that asks for a file
            raise SqlError("The database asked for a file of the worker, which Fluxo never sends.") from None
        except pymysql.Error as error:
            code, reason = _parts(error)
            if code in _TIMED_OUT:
                raise self.timed_out() from None
            # A syntax error quotes the statement, and a secret in hexadecimal would not be masked.
            reason = _WRITTEN_VALUE.sub("?", reason)
            raise self.refused(reason, transient=code in _TRANSIENT, writes=code == _READ_ONLY) from None


def _parts(error: pymysql.Error) -> tuple[int, str]:
    return (error.args[0], str(error.args[1])) if len(error.args) == 2 else (0, str(error))


def _literal(value: Bound) -> str:
    if value is None or isinstance(value, bool):
        return {None: "NULL", True: "TRUE", False: "FALSE"}[value]
    if isinstance(value, str):
        return f"_utf8mb4 0x{value.encode().hex()}" if value else "''"
    if isinstance(value, bytes):
        return f"_binary 0x{value.hex()}" if value else "_binary ''"
    # With an exponent the server would read a float, and lose digits.
    return (
        str(value) if isinstance(value, int) or abs(value.adjusted()) > _MOST_DIGITS else format(value, "f")
    )


def _tls(fields: Any) -> ssl.SSLContext | None:
    if fields.tls == "off":
        return None
    if fields.tls == "verify":
        return ssl.create_default_context(cadata=fields.ca_certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
