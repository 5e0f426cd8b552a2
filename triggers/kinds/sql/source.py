"""One poll of a query: a single read-only statement, whose rows are compared with the store as they come."""

from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from functools import cached_property
from typing import Any

from fluxo import jsontext
from fluxo.core.credentials.types import Credential
from fluxo.db.keys import digest
from fluxo.outbound import Deadline
from fluxo.schema.problems import unknown
from fluxo.sql import values
from fluxo.sql.credential import DatabaseFields, connect
from fluxo.sql.session import Result, Session
from fluxo.sql.statements import BadStatement, Statement, parse
from triggers.kinds.sql import query
from triggers.kinds.sql.cursors import CountingCursor, TimeCursor
from triggers.polling.source import Found, Page, PollFailed, Source

_PAGE_ROWS = 900
_PAGE_BYTES = 4 * 1024**2
_SHARE_OF_THE_DEADLINE = 0.8  # so that the server ends a slow query, and the message can name it
Row = dict[str, Any]
Cursor = TimeCursor | CountingCursor


def database_of(credential: Credential, settings: Any) -> tuple[DatabaseFields, Statement]:
    """Return the credential's fields, and the query as its engine reads it."""
    if not isinstance(credential.fields, DatabaseFields):
        raise PollFailed(f'The credential "{credential.slug}" is not of type database.', transient=False)
    try:
        return credential.fields, query.parse_select(settings.query, credential.fields.engine)
    except BadStatement as error:
        raise PollFailed(str(error), transient=False) from None


class SqlSource(Source):
    @cached_property
    def cleanup(self) -> ExitStack:
        return ExitStack()

    def pages(self) -> Iterator[Page]:
        credential, deadline = self.poll.credential(), Deadline.current()
        assert deadline
        self.settings, self.without_cursor = self.poll.settings, 0
        database, self.select = database_of(credential, self.settings)
        self.engine, seconds = database.engine, deadline.remaining * _SHARE_OF_THE_DEADLINE
        session = self.cleanup.enter_context(connect(credential, seconds, read_only=True))
        cursor = self._cursor(session, self._describe(session))
        floor = cursor.floor if cursor else None
        statement = query.wrapped(self.select, self.settings, self.engine, from_floor=floor is not None)
        for rows in _in_pages(self._watched(session.run(statement, {"floor": floor}).rows(), cursor)):
            if new := self._new_among(rows):
                yield Page(new)
        self.close()
        if self.without_cursor:
            self.poll.note(f"Rows without a cursor value, which every poll reads: {self.without_cursor:,}.")
        if (moved := self._about | cursor.stored() if cursor else {}) != self.poll.cursor:
            yield Page(cursor=moved)

    def close(self) -> None:
        self.cleanup.close()

    def _describe(self, session: Session) -> Result:
        """Learn the query's columns without reading a row."""
        result = session.run(parse(f"SELECT * FROM ({self.select.text()}\n) AS q LIMIT 0", self.engine), {})
        list(result.rows())
        for key in ("id", "version", "cursor"):
            if (name := getattr(self.settings, key)) and name not in result.columns:
                message = f"`{key}` must be a column of the query. {unknown('column', name, result.columns)}"
                raise PollFailed(message, transient=False)
        return result

    def _cursor(self, session: Session, described: Result) -> Cursor | None:
        if not (column := self.settings.cursor):
            return None
        is_time = column in described.time_columns
        self._about = {"column": column, "is_time": is_time}
        stored = self.poll.cursor if self._about.items() <= self.poll.cursor.items() else {}
        if not is_time:
            return CountingCursor(stored, self.settings.overlap)
        [[now]] = session.run(parse("SELECT LOCALTIMESTAMP(6)", self.engine), {}).values
        return TimeCursor(stored, self.settings.overlap, datetime.fromisoformat(now))

    def _watched(self, rows: Iterator[Row], cursor: Cursor | None) -> Iterator[Row]:
        """Show the cursor each row's value. They come in the database's order, so Python compares none."""
        for row in rows:
            if cursor is None:
                pass
            elif (value := row[self.settings.cursor]) is None:
                self.without_cursor += 1
            elif isinstance(value, bytes | dict | list):
                message = f'The cursor "{self.settings.cursor}" must be a time, a number or text.'
                raise PollFailed(message, transient=False)
            else:
                cursor.see(value)
            yield row

    def _new_among(self, rows: list[Row]) -> list[Found]:
        by_id: dict[str, Row] = {}
        for row in rows:
            by_id.setdefault(event_id_of(row, self.settings), row)
        if repeats := len(rows) - len(by_id):
            self.poll.note(
                f'Rows left out because an earlier one has the same "{self.settings.id}": {repeats:,}.'
            )
        known = self.poll.store.get_many(by_id)
        return [self._remember(event_id, row) for event_id, row in by_id.items() if event_id not in known]

    def _remember(self, event_id: str, row: Row) -> Found:
        row_id = _text(row[self.settings.id])
        self.poll.store.put(event_id, alt=row_id if self.settings.version else None)
        item = values.as_data(row, self.settings.max_content_size)
        return Found(event_id, item, unreadable=why_unreadable(row, self.settings))


def event_id_of(row: Row, settings: Any) -> str:
    if not (row_id := _text(row.get(settings.id))):
        return f"no-id-{digest(jsontext.dumps(row)).hex}"
    if not settings.version:
        return row_id
    # Escaped, so that the last @ always ends the id.
    version = _text(row.get(settings.version)).replace("%", "%25").replace("@", "%40")
    return f"{row_id}@{version}"


def why_unreadable(row: Row, settings: Any) -> str | None:
    return None if _text(row.get(settings.id)) else f'Its id, the column "{settings.id}", is empty.'


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.hex()
    return value if isinstance(value, str) else "" if value is None else jsontext.dumps(value)


def _in_pages(rows: Iterator[Row]) -> Iterator[list[Row]]:
    page, size = [], 0
    for row in rows:
        page.append(row)
        size += len(jsontext.encode(row))
        if len(page) == _PAGE_ROWS or size > _PAGE_BYTES:
            yield page
            page, size = [], 0
    if page:
        yield page
