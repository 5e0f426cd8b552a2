"""Finds the ids that a file has more than once, in a scratch database, so that memory does not grow with the file."""

import sqlite3
from collections.abc import Iterator

from fluxo import jsontext

_ADD = "INSERT INTO ids SELECT value, CAST(key AS INTEGER) FROM json_each(?)"
_REPEATED = "SELECT id, count(*), min(line), max(line) FROM ids GROUP BY id HAVING count(*) > 1 ORDER BY 3"


class Repeats:
    def __init__(self) -> None:
        self._scratch = sqlite3.connect("")  # on disk, and gone when it is closed
        self._scratch.execute("CREATE TABLE ids (id TEXT, line INTEGER)")

    def add(self, ids_by_line: dict[int, str]) -> None:
        self._scratch.execute(_ADD, [jsontext.dumps(ids_by_line)])

    def __iter__(self) -> Iterator[tuple[str, int, int, int]]:
        """Yield each repeated id, how many rows have it, and the lines of the first and the last."""
        return self._scratch.execute(_REPEATED)

    def close(self) -> None:
        self._scratch.close()
