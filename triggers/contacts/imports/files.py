"""Tells a workbook from CSV by its first bytes, since an upload through the API has no name."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from fluxo.schema.problems import Refused
from triggers.contacts.imports.csv_file import CsvFile
from triggers.contacts.imports.options import Options
from triggers.contacts.imports.sheet import Sheet
from triggers.contacts.imports.workbook import Workbook

_ZIP, _COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@contextmanager
def open_sheet(open_file: Callable[[], IO[bytes]], options: Options) -> Iterator[Sheet]:
    with open_file() as content:
        signature = content.read(len(_ZIP))
    if signature == _COMPOUND_FILE:
        raise Refused("This is an old .xls workbook, or one with a password. Save it as .xlsx without one.")
    if signature != _ZIP:
        yield CsvFile(open_file, options)
        return
    with tempfile.TemporaryDirectory(prefix="fluxo-import-") as folder, open_file() as content:
        yield Workbook(content, options, Path(folder))
