"""The rows of a CSV file."""

import csv
import io
import itertools
from collections.abc import Callable, Iterator
from typing import IO

from fluxo.schema.problems import Refused
from triggers.contacts import marks
from triggers.contacts.imports.options import Options, option
from triggers.contacts.imports.sheet import Sheet
from triggers.contacts.imports.unpack import LINES_ABOVE_HEADER

_DELIMITERS = ",;\t|"
_LONGEST_LINE = 1024**2
# The module's own limit is half of what one attribute may hold.
csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))


class CsvFile(Sheet):
    def __init__(self, open_file: Callable[[], IO[bytes]], options: Options) -> None:
        super().__init__(options)
        self._open = open_file
        self._skipped, self._delimiter = self._find_header(
            list(itertools.islice(self._lines(), LINES_ABOVE_HEADER))
        )
        self.header = next(self._read())[1]

    def rows(self) -> Iterator[tuple[int, list[str], int]]:
        return itertools.islice(self._read(), 1, None)

    def _lines(self) -> Iterator[str]:
        number = 0
        with io.TextIOWrapper(self._open(), self.options.encoding, "surrogateescape", newline="") as text:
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
            f"Line {line} is not {self.options.encoding.upper()} text. Save the file as CSV UTF-8, or set "
            f"{option('encoding')} to its encoding, such as windows-1252 or utf-16."
        )

    def _find_header(self, top: list[str]) -> tuple[int, str]:
        for index, line in enumerate(top):
            splits = {delimiter: _split(line, delimiter) for delimiter in _DELIMITERS}
            if fitting := [each for each, cells in splits.items() if self.is_header(cells)]:
                return index, max(fitting, key=lambda delimiter: len(splits[delimiter]))
        first = next(filter(None, map(str.strip, top)), "")
        raise self._wrong_encoding(1) if "\0" in first else self.no_header("The file", first)

    def _read(self) -> Iterator[tuple[int, list[str], int]]:
        lines, line = itertools.islice(self._lines(), self._skipped, None), self._skipped + 1
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        try:
            for written in reader:
                cells, text = list(map(str.strip, written)), "".join(written)
                yield line, list(map(marks.read, cells)) if marks.may_be_in(text) else cells, len(text)
                line = self._skipped + reader.line_num + 1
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
