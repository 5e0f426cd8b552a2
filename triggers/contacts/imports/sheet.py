"""The rows of a CSV file, from its header on."""

import csv
import io
import itertools
from collections.abc import Iterator
from typing import IO

from fluxo.expressions import show
from fluxo.expressions.functions.tables import FORMULA_STARTS
from fluxo.schema.problems import Refused
from triggers.contacts.attributes import fold
from triggers.contacts.imports.options import Options, option

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_LONGEST_LINE = 1024**2


class Sheet:
    """A CSV file. Raises `Refused`, at once or while it is read, if the file as a whole cannot be understood."""

    def __init__(self, content: IO[bytes], options: Options) -> None:
        self._options = options
        lines = self._lines(io.TextIOWrapper(content, options.encoding, "surrogateescape", newline=""))
        top = list(itertools.islice(lines, _LINES_ABOVE_HEADER))
        self._skipped, delimiter = self._find_header(top)
        self._reader = csv.reader(
            itertools.chain(top[self._skipped :], lines),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=True,
        )
        self._rows = self._read()
        self.header = next(self._rows)[1]

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row with the line on which it begins, skipping empty rows and repeats of the header."""
        return ((line, cells) for line, cells in self._rows if any(cells) and cells != self.header)

    def _lines(self, text: IO[str]) -> Iterator[str]:
        number = 0
        try:
            while line := text.readline(_LONGEST_LINE + 1):
                number += 1
                line.encode()  # bytes that did not decode fail here, where their line is known
                if len(line) > _LONGEST_LINE:
                    raise Refused(f"Line {number} is longer than the limit of 1 MB.")
                yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise self._wrong_encoding(max(number, 1)) from None

    def _wrong_encoding(self, line: int) -> Refused:
        return Refused(
            f"Line {line} is not {self._options.encoding.upper()} text. Save the file as CSV UTF-8, or set "
            f"{option('encoding')} to its encoding, such as windows-1252 or utf-16."
        )

    def _find_header(self, top: list[str]) -> tuple[int, str]:
        wanted = fold(self._options.id_column)
        for index, line in enumerate(top):
            splits = {delimiter: _split(line, delimiter) for delimiter in _DELIMITERS}
            if fitting := [each for each, cells in splits.items() if wanted in map(fold, cells)]:
                return index, max(fitting, key=lambda delimiter: len(splits[delimiter]))
        if not (first := next((line.strip() for line in top if line.strip()), None)):
            raise Refused("The file is empty.")
        if "\0" in first:
            raise self._wrong_encoding(1)
        raise Refused(
            f"The file has no column {show(self._options.id_column)}; it begins with {show(first)}. "
            f"Set {option('id_column')} to the column that names the contact."
        )

    def _read(self) -> Iterator[tuple[int, list[str]]]:
        line = self._skipped + 1
        try:
            for cells in self._reader:
                yield line, [_plain(cell.strip()) for cell in cells]
                line = self._skipped + self._reader.line_num + 1
        except csv.Error as error:
            raise Refused(
                f"The row at line {line} cannot be read ({error}). A cell that begins with a quote must "
                "end with one, and a quote inside it is written twice."
            ) from None


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _plain(cell: str) -> str:
    """Strip the marks that keep a spreadsheet from reading text as a number or a formula."""
    if cell[:1] == "'" and cell.lstrip("'").startswith(FORMULA_STARTS):
        return cell[1:]
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2 else cell
