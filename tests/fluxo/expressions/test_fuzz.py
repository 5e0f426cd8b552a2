"""Seeded random input: whatever is typed or arrives, the outcome is a value that can be stored, or an error."""

import random
from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from fluxo import jsontext
from fluxo.expressions import FUNCTIONS, ExpressionError, Scope, make_file, parse, parse_template

DATA = {
    "rows": [{"a": 1, "b": "x"}, {"a": Decimal("2.50"), "b": None}, {"a": "3", "c": [1, [2]]}],
    "texts": ["", " 7 ", "1e999999", "\0", "é,\n\"", "2027-02-30", "{Data}", "\ud800"],
    "file": make_file("a.csv", "text/csv; charset=nonsense", b"\xff\xfe,a"),
    "csv": make_file("b.csv", "text/csv", b"a,b\n1,2"),
    "odd": {"name": None, "content_base64": 7},
    "numbers": [0, -1, 0.1, 10**70, Decimal("1E-999")],
}  # fmt: skip
SCOPE = Scope({"Data": DATA}, datetime(2027, 3, 28, 1, tzinfo=UTC), ZoneInfo("Europe/Amsterdam"))
ATOMS = [
    *("null", "true", "0", "2", "-1", "0.5", "now", "[]", "{Each}", "{Each.a}", "{Data.gone}", "{Data}"),
    *(
        '","',
        '"90m"',
        '"(a)"',
        '"nl"',
        '"%"',
        "\"<a b='1'/>\"",
        '"[1]"',
        '"0001-01-01"',
        '"9999-12-31T23:59"',
    ),
    *(f"{{Data.{name}}}" for name in DATA),
    *(f"{{Data.{name}[{n}]}}" for name in ("texts", "numbers") for n in range(len(DATA[name]))),
]
OPERATORS = ["+", "-", "*", "/", "==", "<", ">=", "in", "not in", "and", "or"]


def expression(dice, depth):
    def parts(count):
        return [expression(dice, depth - 1) for _ in range(count)]

    if not depth or (roll := dice.random()) < 0.25:
        return dice.choice(ATOMS)
    if roll < 0.35:
        return f"({f' {dice.choice(OPERATORS)} '.join(parts(2))})"
    if roll < 0.45:
        return f"[{', '.join(parts(2))}]"
    function = dice.choice(list(FUNCTIONS.values()))
    arguments = parts(dice.choice([count for count in range(5) if function.takes(count)]))
    if function.per_element and dice.random() < 0.7:
        arguments[0] = dice.choice(["{Data.rows}", "{Data.texts}", "{Data.numbers}"])
    return f"{function.name}({', '.join(arguments)})"


def test_any_expression_gives_a_value_or_an_error_and_can_be_explained():
    dice, values = random.Random(12), 0
    for _ in range(2500):
        source = expression(dice, 3)
        try:
            parsed = parse(source)
        except ExpressionError as error:
            assert "regular expression" in str(error), source
            continue
        outcome = parsed.evaluate(SCOPE)
        jsontext.normalise([outcome.value, outcome.error, outcome.clauses])
        assert outcome.error is None or outcome.value is None, source
        assert outcome.value is not False or outcome.why_not(), source
        values += outcome.error is None
    assert values > 800


def test_a_damaged_template_is_filled_in_or_refused_with_a_place():
    dice, refused = random.Random(13), 0
    for _ in range(1500):
        letters = list(f"a {{{{ {{Data.rows[0].a}} {{= {expression(dice, 2)}}}")
        for _ in range(dice.randrange(3)):
            place = dice.randrange(len(letters))
            letters[place : place + dice.randrange(2)] = dice.choice(["", *"{}[]()\"'\\=,. é\0"])
        try:
            assert isinstance(parse_template("".join(letters)).text(SCOPE), str)
        except ExpressionError as error:
            assert 0 <= getattr(error, "offset", 0) <= len(letters)
            refused += 1
    assert 300 < refused < 1200


def test_any_row_of_tokens_is_an_expression_or_is_refused_with_a_place():
    dice, parsed = random.Random(14), 0
    pieces = [*ATOMS[:12], *OPERATORS, *"()[]{},.\"'\\=!&“\0\n٣²", "not", "if(", "map(", "9" * 400, "\ud800"]
    for _ in range(4000):
        source = dice.choice(["", " "]).join(dice.choices(pieces, k=dice.randrange(5)))
        try:
            outcome = parse(source).evaluate(SCOPE)
        except ExpressionError as error:
            assert 0 <= error.offset <= len(source), source
        else:
            jsontext.normalise([outcome.value, outcome.error])
            parsed += 1
    assert parsed > 200
