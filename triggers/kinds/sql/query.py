"""The user's SELECT, and the statement that Fluxo wraps around it."""

from itertools import takewhile
from typing import Any

from fluxo.sql.statements import BadStatement, Statement, Token, parse, quoted

_READING = ("SELECT", "WITH", "VALUES", "TABLE", "(")


def parse_select(query: str, engine: str) -> Statement:
    select = parse(query, engine)
    if (first := select.code[0].text.upper()) not in _READING:
        raise BadStatement(f"A trigger's query may only read, so it must be a SELECT, not {first}.")
    if select.names:
        raise BadStatement(f"A trigger's query has no :{select.names[0]}. Fluxo itself filters on `cursor`.")
    return select


def main_table(select: Statement) -> str:
    """Return the name after the outermost FROM, which stays the same when columns, joins or filters are edited."""
    code, depth, tables = select.code, 0, []
    for at, token in enumerate(code):
        depth += {"(": 1, ")": -1}.get(token.text, 0)
        if token.text.upper() in ("FROM", "TABLE") and (name := _name_at(code, at + 1)):
            tables.append((depth, at, name))
    return min(tables)[2] if tables else ""


def _name_at(code: list[Token], start: int) -> str:
    """Read a name with its dots, such as `shop.orders`, and stop before an alias."""

    def belongs(at: int) -> bool:
        return code[at].text == "." if (at - start) % 2 else code[at].sort in ("word", "name")

    return "".join(code[at].text.strip('"`').lower() for at in takewhile(belongs, range(start, len(code))))


def wrapped(select: Statement, settings: Any, engine: str, *, from_floor: bool) -> Statement:
    """Order the rows by cursor and id. With `from_floor`, leave out those whose cursor is below `:floor`."""
    order = [f"q.{quoted(name, engine)}" for name in dict.fromkeys((settings.cursor, settings.id)) if name]
    where = f"WHERE {order[0]} >= :floor OR {order[0]} IS NULL" if from_floor else ""
    return parse(f"SELECT * FROM ({select.text()}\n) AS q {where} ORDER BY {', '.join(order)}", engine)
