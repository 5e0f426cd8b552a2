"""What CSV files and workbooks have in common."""

from collections.abc import Iterator, Sequence

from fluxo.expressions import show
from fluxo.schema.problems import Refused
from triggers.contacts.attributes import fold
from triggers.contacts.imports.options import Options, option

_BATCH_ROWS = 4000
_BATCH_CHARACTERS = 2_000_000
# The line on which a row begins, and its cells.
Row = tuple[int, list[str]]


class Sheet:
    """Rows that can be read more than once. Raises `Refused` if the file as a whole cannot be understood."""

    header: list[str]
    is_typed = False  # whether the file says of each cell what it is, so that text is only ever text
    notes: Sequence[str] = ()

    def __init__(self, options: Options) -> None:
        self.options = options

    def rows(self) -> Iterator[tuple[int, list[str], int]]:
        """Yield each row below the header: its line, its cells, and about how many characters it has."""
        raise NotImplementedError

    def batches(self, after: int = 0) -> Iterator[list[Row]]:
        """Yield the rows behind a line, but for empty ones and repeats of the header."""
        batch, size = [], 0
        for line, cells, characters in self.rows():
            if line > after and any(cells) and cells != self.header:
                batch.append((line, cells))
                if (size := size + characters) > _BATCH_CHARACTERS or len(batch) == _BATCH_ROWS:
                    yield batch
                    batch, size = [], 0
        if batch:
            yield batch

    def is_header(self, cells: list[str]) -> bool:
        return fold(self.options.id_column) in map(fold, cells)

    def no_header(self, where: str, first: str | None) -> Refused:
        if not first:
            return Refused(f"{where} is empty.")
        return Refused(
            f"{where} has no column {show(self.options.id_column)}; it begins with {show(first)}. "
            f"Set {option('id_column')} to the column that names the contact."
        )
