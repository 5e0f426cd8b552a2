"""The rows of one sheet of an .xlsx workbook."""

import itertools
import shutil
import subprocess
import sys
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

from fluxo import jsontext
from fluxo.expressions import as_text, show
from fluxo.schema.problems import Refused
from triggers.contacts import marks
from triggers.contacts.attributes import fold
from triggers.contacts.imports import unpack
from triggers.contacts.imports.options import Options, option
from triggers.contacts.imports.sheet import Sheet
from triggers.contacts.imports.unpack import LINES_ABOVE_HEADER
from triggers.contacts.marks import Typed

_MAX_SECONDS = 300


class Workbook(Sheet):
    is_typed = True

    def __init__(self, content: IO[bytes], options: Options, folder: Path) -> None:
        super().__init__(options)
        self._unpacked = _unpack(content, options, folder)
        with self._unpacked.open("rb") as lines:
            name, others, has_errors = jsontext.loads(lines.readline())
        choose = f"Set {option('sheet')} for another: {', '.join(map(show, others[:20]))}."
        self.notes = (
            [f"Only the sheet {show(name)} is read. {choose}"] if others and not options.sheet else []
        )
        if has_errors:
            self.notes.append("The workbook has cells with an error, such as #N/A. They count as empty.")
        top = [row[:2] for row in itertools.islice(self._read(), LINES_ABOVE_HEADER)]
        if not (header := next((row for row in top if self.is_header(row[1])), None)):
            refusal = self.no_header(
                f"The sheet {show(name)}", ", ".join(filter(None, top[0][1])) if top else ""
            )
            raise Refused(f"{refusal} {choose}") if others else refusal
        self._header_line, self.header = header

    def rows(self) -> Iterator[tuple[int, list[str], int]]:
        return (row for row in self._read() if row[0] > self._header_line)

    def _read(self) -> Iterator[tuple[int, list[str], int]]:
        with self._unpacked.open("rb") as lines:
            for text in itertools.islice(lines, 1, None):
                line, values = jsontext.loads(text)
                yield line, list(map(_cell, values)), len(text)


def _unpack(content: IO[bytes], options: Options, folder: Path) -> Path:
    packed, unpacked = folder / "packed.xlsx", folder / "rows"
    with packed.open("wb") as copy:
        shutil.copyfileobj(content, copy)
    with unpacked.open("wb") as output:
        command = [
            sys.executable,
            "-P",
            unpack.__file__,
            str(packed),
            options.sheet or "",
            fold(options.id_column),
        ]
        try:
            done = subprocess.run(
                command, stdout=output, stderr=subprocess.PIPE, timeout=_MAX_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            raise Refused(
                f"The workbook was not read after {_MAX_SECONDS} seconds. Save it as CSV."
            ) from None
    if done.returncode == unpack.REFUSED:
        raise Refused(jsontext.loads(done.stderr.splitlines()[-1]))
    if b"memory allocation of" in done.stderr:  # how Rust aborts
        raise Refused(unpack.TOO_WIDE)
    if done.returncode:
        raise RuntimeError(f"Unpacking ended with {done.returncode}: {done.stderr[-500:]!r}")
    return unpacked


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return marks.read(value.strip())
    if isinstance(value, bool):
        return Typed(as_text(value), "Boolean", value)
    if isinstance(value, list):
        return Typed(value[1], *value)
    # As a spreadsheet shows it: what lies behind these digits is the noise of binary fractions.
    number = Decimal(shown := f"{float(value):.{marks.SPREADSHEET_DIGITS}G}")
    text = shown if "E+" in shown else as_text(number)
    return Typed(text, "Number", int(number) if number == int(number) else number)
