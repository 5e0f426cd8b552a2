"""What both engines offer: one connection with one transaction, whose rows are read one at a time."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fluxo.outbound import Deadline, OutboundError
from fluxo.sql.statements import Statement
from fluxo.sql.values import Bound

CONNECT_SECONDS = 10
# By the words with which libpq, PyMySQL and the servers tell of it.
_TLS_CURES = {
    "certificate": "The credential has tls: verify. Give it the server's ca_certificate and a host that the "
    "certificate names, or set tls: require to encrypt without checking.",
    "support SSL|SSL is required but": "To connect without encryption, set tls: off in the credential.",
    "no encryption|insecure transport": "The credential has tls: off, and the server may want verify or require.",
}


class SqlError(OutboundError):
    """The database could not be reached, or refused the statement."""


@dataclass
class Result:
    columns: Sequence[str] = ()  # empty for a statement that returns no rows
    time_columns: Sequence[str] = ()  # those of a date or timestamp type
    values: Iterator[Sequence[Any]] = field(default_factory=lambda: iter(()))
    changed: int = 0

    def rows(self) -> Iterator[dict[str, Any]]:
        """Values are JSON data or bytes."""
        for name, count in Counter(self.columns).items():
            if count > 1:
                raise SqlError(f'The query returns {count} columns named "{name}". Name them apart with AS.')
        return (dict(zip(self.columns, values, strict=True)) for values in self.values)


class Session:
    """Use it inside a `Deadline`, which cuts off a server that stops responding. All methods raise `SqlError`."""

    def __init__(self, fields: Any, seconds: float, *, read_only: bool) -> None:
        """The server itself ends a statement after `seconds`, so that none runs on with nobody waiting for it."""
        deadline = Deadline.current()
        assert deadline
        self.fields, self.seconds, self.read_only, self.deadline = fields, seconds, read_only, deadline

    def open(self) -> None:
        """Connect, and begin the transaction."""
        raise NotImplementedError

    def run(self, statement: Statement, values: Mapping[str, Bound]) -> Result:
        """Read all of its rows before running another."""
        raise NotImplementedError

    def commit(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Disconnect without waiting for rows that are still coming. What was not committed is rolled back."""
        raise NotImplementedError

    def not_connected(self, reason: str, *, transient: bool) -> SqlError:
        where = f"{self.fields.host}:{self.fields.port_number}"
        cure = next((f" {cure}" for sign, cure in _TLS_CURES.items() if re.search(sign, reason)), "")
        return SqlError(f"Could not connect to {where}: {reason.rstrip('.')}.{cure}", transient=transient)

    def refused(self, reason: str, *, transient: bool = False, writes: bool = False) -> SqlError:
        if self.deadline.passed:
            return self.timed_out()
        opening = "The query failed"
        if writes and self.read_only:
            opening = "The query writes, but a trigger's query may only read"
        return SqlError(f"{opening}: {reason[:1000].rstrip('.')}.", transient=transient)

    def timed_out(self) -> SqlError:
        return SqlError(f"The query did not end within {self.seconds:.3g} s.", transient=True)
