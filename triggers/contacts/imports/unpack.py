"""A program that writes one sheet of a workbook as JSON, a row a line, after a line that names the sheets.

    python unpack.py WORKBOOK SHEET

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

MAX_CELLS = 10_000_000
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
_MAX_RATIO, _SMALL = 100, 10 * 1024**2
_BASE_MEMORY, _MEMORY_PER_BYTE = 256 * 1024**2, 4


class _Refusal(Exception):
    pass


def _unpacked_size(path: str) -> int:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        packed = sum(member.compress_size for member in archive.infolist())
        if size > min(MAX_UNPACKED, max(_SMALL, packed * _MAX_RATIO)):
            raise _Refusal(_EXPANDS.format(size // 1024**2))
        if archive.testzip():  # also where a member is larger than it says
            raise _Refusal(_BROKEN)
    return size


def _limit(kind: int, most: int) -> None:
    with suppress(ValueError, OSError):  # there is a lower one already, or the system has none
        resource.setrlimit(kind, (most, most))


def _tagged(value: date | time | timedelta) -> Any:
    if isinstance(value, date):
        return ["DateTime" if isinstance(value, datetime) else "Date", value.isoformat()]
    return str(value)


def _choose(names: list[str], wanted: str) -> str:
    if not names:
        raise _Refusal("The workbook has no sheet with cells.")
    if name := next((each for each in names if wanted.casefold() in ("", each.casefold())), None):
        return name
    raise _Refusal(f'The workbook has no sheet "{wanted}"; it has {", ".join(names[:20])}.')


def _write(path: str, wanted: str) -> None:
    import python_calamine as calamine

    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_AS, _BASE_MEMORY + _MEMORY_PER_BYTE * _unpacked_size(path))
    workbook = calamine.CalamineWorkbook.from_path(path)
    usable = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    names = [each.name for each in workbook.sheets_metadata if (each.typ, each.visible) == usable]
    sheet = workbook.get_sheet_by_name(name := _choose(names, wanted))
    if sheet.height * sheet.width > MAX_CELLS:
        raise _Refusal(TOO_WIDE)
    encode = json.JSONEncoder(default=_tagged, ensure_ascii=False, allow_nan=False).encode
    with open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False) as output:
        output.write(encode([name, [each for each in names if each != name]]) + "\n")
        for line, cells in enumerate(sheet.iter_rows() if sheet.height else (), 1):
            if cells.count("") < len(cells):
                output.write(encode([line, cells]) + "\n")


def main(path: str, wanted: str) -> int:
    try:
        _write(path, wanted)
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
