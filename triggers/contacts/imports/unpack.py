"""A program that writes one sheet of a workbook as JSON, a row a line, after a line about the workbook.

    python unpack.py WORKBOOK SHEET ID_COLUMN

It has a process of its own, and imports nothing of Fluxo: calamine holds a sheet as a full rectangle, so a
far cell can take gigabytes, and Rust aborts its process when there are none.
"""

import errno
import json
import resource
import sys
import zipfile
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any

LINES_ABOVE_HEADER = 50
MAX_CELLS = 5_000_000
MAX_UNPACKED = 500 * 1024**2
REFUSED = 3  # the exit code with which the last line on stderr is for the user
TOO_WIDE = (
    f"The sheet spans more than the limit of {MAX_CELLS:,} cells, or holds too much text. If its data is small, "
    "a stray cell lies far to the right or below: copy the data to a new workbook. Otherwise save it as CSV."
)
_BROKEN = "The workbook is damaged, or is no .xlsx file. Open it in a spreadsheet, and save it again."
_EXPANDS = (
    "The workbook unpacks to {:,} MB, too much for its size or past the limit of 500 MB. Save it as CSV."
)
# Real sheets shrink to a tenth or a twentieth.
_MAX_RATIO, _SMALL = 100, 50 * 1024**2
_SHEETS_TRIED = 20
_BASE_MEMORY, _MEMORY_PER_BYTE, _MAX_MEMORY = 256 * 1024**2, 8, 2 * 1024**3


class _Refusal(Exception):
    pass


def _unpacked_size(archive: zipfile.ZipFile) -> int:
    size = sum(member.file_size for member in archive.infolist())
    packed = sum(member.compress_size for member in archive.infolist())
    if size > min(MAX_UNPACKED, max(_SMALL, packed * _MAX_RATIO)):
        raise _Refusal(_EXPANDS.format(size // 1024**2))
    return size


def _has_error_cells(archive: zipfile.ZipFile) -> bool:
    """Calamine gives them as empty. Reading all members also fails on one that is larger than it says."""
    found = False
    for member in archive.infolist():
        with archive.open(member) as content:
            while part := content.read(1024**2):
                found |= "worksheets/" in member.filename and b' t="e"' in part
    return found


def _limit(kind: int, most: int) -> None:
    with suppress(ValueError, OSError):  # there is a lower one already, or the system has none
        resource.setrlimit(kind, (most, most))


def _tagged(value: date | time | timedelta) -> Any:
    if isinstance(value, date):
        return ["DateTime" if isinstance(value, datetime) else "Date", value.isoformat()]
    return str(value)


def _sheet(workbook: Any, name: str) -> Any:
    sheet = workbook.get_sheet_by_name(name)
    if sheet.height * sheet.width > MAX_CELLS:
        raise _Refusal(TOO_WIDE)
    return sheet


def _choose(workbook: Any, names: list[str], wanted: str, id_column: str) -> Any:
    """Return the sheet that is asked for, else the first with the id's column near its top, else the first."""
    if not (fitting := [name for name in names if wanted.casefold() in ("", name.casefold())]):
        raise _Refusal(f'The workbook has no sheet "{wanted}"; it has {", ".join(names[:20]) or "none"}.')
    for name in fitting[:_SHEETS_TRIED]:
        sheet = _sheet(workbook, name)
        top = (str(cell) for row in sheet.to_python(nrows=LINES_ABOVE_HEADER) for cell in row)
        if len(fitting) == 1 or any("_".join(cell.casefold().split()) == id_column for cell in top):
            return sheet
    return _sheet(workbook, fitting[0])


def _write(path: str, wanted: str, id_column: str) -> None:
    import python_calamine as calamine

    with zipfile.ZipFile(path) as archive:
        _limit(resource.RLIMIT_CORE, 0)
        _limit(
            resource.RLIMIT_AS, min(_BASE_MEMORY + _MEMORY_PER_BYTE * _unpacked_size(archive), _MAX_MEMORY)
        )
        has_errors = _has_error_cells(archive)
    workbook = calamine.CalamineWorkbook.from_path(path)
    usable = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    names = [each.name for each in workbook.sheets_metadata if (each.typ, each.visible) == usable]
    sheet = _choose(workbook, names, wanted, id_column)
    encode = json.JSONEncoder(default=_tagged, ensure_ascii=False, allow_nan=False).encode
    with open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False) as output:
        output.write(encode([sheet.name, [name for name in names if name != sheet.name], has_errors]) + "\n")
        for line, cells in enumerate(sheet.iter_rows() if sheet.height else (), 1):
            if cells.count("") < len(cells):
                output.write(encode([line, cells]) + "\n")


def main(path: str, wanted: str, id_column: str) -> int:
    try:
        _write(path, wanted, id_column)
    except _Refusal as refusal:
        message = str(refusal)
    except MemoryError:
        message = TOO_WIDE
    except (ImportError, KeyboardInterrupt):
        raise
    except BaseException as error:  # zipfile and calamine have many, and a panic of Rust is no `Exception`
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise
        message = TOO_WIDE if "Cell limit exceeded" in str(error) else _BROKEN
    else:
        return 0
    print(f"\n{json.dumps(message)}", file=sys.stderr)
    return REFUSED


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
