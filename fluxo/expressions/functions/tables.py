"""Functions that read and write CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fluxo.expressions.errors import MismatchError
from fluxo.expressions.evaluation import Evaluation
from fluxo.expressions.functions.formats import cannot_read, text_to_parse
from fluxo.expressions.functions.registry import function
from fluxo.expressions.values import as_number, as_text, need_list, need_map, truth

# A spreadsheet takes text that starts with one of these for a formula, unless there is a ' before it.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_DELIMITERS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?(?=[\r\n])')  # Excel's way to name the delimiter
_QUOTED = re.compile(r'"[^"]*"')
_SAMPLE = 64 * 1024


def _need_delimiter(value: Any) -> str:
    if not isinstance(value, str) or len(value) != 1 or value in '"\r\n':
        raise MismatchError('{} is not a delimiter such as "," or ";"', value)
    return value


def _first_lines(text: str) -> list[str]:
    """Return the header and some lines after it, without what is in quotes."""
    return _QUOTED.sub("x", text[:_SAMPLE]).strip().splitlines() or [""]


def _find_delimiter(text: str) -> str:
    """Return the delimiter that the header has most of."""
    lines = _first_lines(text)
    if any(each in lines[0] for each in _DELIMITERS):
        return max(_DELIMITERS, key=lines[0].count)
    # One column, or a title above the header: then the rows must be seen not to fit it.
    return next(
        (each for each in _DELIMITERS if lines[1:] and all(each in line for line in lines[1:] if line)), ","
    )


def _rows(source: Any, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, with the line on which it begins."""
    lines = io.StringIO(text, newline="")
    # Spaces are data, unless the header shows that they are only there for the eye.
    is_padded = f"{delimiter} " in _first_lines(text)[0]
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=is_padded, strict=True), 1
    try:
        for cells in reader:
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise cannot_read(source, f"cannot be read as CSV in line {line}: {{}}", str(error)) from None


def _is_formula(text: str) -> bool:
    return text.lstrip(" '").startswith(FORMULA_STARTS)


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _is_formula(cell) else cell


@function()
def parse_csv(run: Evaluation, source: Any, delimiter: Any = None) -> list[dict[str, str]]:
    text = text_to_parse(run, source)
    if "\0" in text:
        raise cannot_read(source, 'is not CSV, or needs its encoding named, as in text(file, "utf-16")')
    if named := _SEPARATOR_LINE.match(text):
        text, delimiter = text[named.end() :], delimiter or named[1]
    delimiter = _find_delimiter(text) if delimiter is None else _need_delimiter(delimiter)
    run.spend(10, elements=text.count(delimiter) + max(text.count("\n"), text.count("\r")))
    rows = _rows(source, text, delimiter)
    header = [_unguarded(name).strip() for name in next(rows, (0, []))[1]]
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise cannot_read(source, "has two columns named {}", twice[0])
    # One column may lack a name, as the index that pandas writes first does.
    columns = {name: index for index, name in enumerate(header) if name or (index == 0 and all(header[1:]))}
    nameless, row_size = set(range(len(header))) - set(columns.values()), sum(map(len, columns))
    result, size = [], run.make(len(text))
    for line, cells in rows:
        if any(cells[len(header) :]) or any(cells[index] for index in nameless if index < len(cells)):
            reason = f"has a cell in line {line} under no column's name; the first line must name all columns"
            raise cannot_read(source, reason)
        run.spend(elements=1 + len(header) - min(len(cells), len(header)))
        size = run.make(row_size, size)
        cells += [""] * (len(header) - len(cells))
        result.append({name: _unguarded(cells[index]) for name, index in columns.items()})
    return result


def _cell(value: Any, special: re.Pattern[str], guarded: bool) -> str:
    text = as_text(value)
    if guarded and _is_formula(text) and as_number(value) is None:
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if special.search(text) else text


@function()
def to_csv(run: Evaluation, rows: Any, delimiter: Any = ",", for_spreadsheet: Any = True) -> str:
    delimiter, guarded, rows = _need_delimiter(delimiter), truth(for_spreadsheet), need_list(rows)
    run.spend(len(rows))
    if not all(isinstance(row, list) for row in rows):
        maps = list(map(need_map, rows))
        run.spend(elements=sum(map(len, maps)))
        header = list(dict.fromkeys(name for row in maps for name in row))
        run.spend(elements=len(header) * len(maps))
        rows = [header, *([row.get(name) for name in header] for row in maps)]
    run.spend(elements=sum(map(len, rows)))
    # Every usual delimiter is quoted, so that a spreadsheet that splits on another finds no formula behind it.
    special = re.compile(f'["\r\n,;\t{re.escape(delimiter)}]|^ ')
    lines = (delimiter.join(_cell(value, special, guarded) for value in row) or '""' for row in rows)
    return "".join(run.collect(f"{line}\r\n" for line in lines))
