import random
from decimal import Decimal

import pytest

from fluxo.core.credentials.types import Credential
from fluxo.outbound import Deadline
from fluxo.sql.credential import DatabaseFields, connect
from fluxo.sql.statements import BadStatement, parse

TRICKY = [*"'\"`\\%:;?$#()\n -é😀", "--", "/*", "*/", ":a", "::", "%s", "%(a)s", "$1", "$$", "' OR 1=1 --"]


@pytest.mark.parametrize(
    ("engine", "query", "names"),
    [
        (
            "postgresql",
            "SELECT :a::int, ':b', \":c\", $$:d$$, $t$ $$ :e $t$, E'\\':f', '\\', :g, :a",
            ["a", "g"],
        ),
        (
            "postgresql",
            "SELECT /* /* :a */ :b */ x$y$, data ? 'k', 5 # :c -- :d\n, :größe;  -- end",
            ["c", "größe"],
        ),
        ("mysql", "SELECT ':a\\':b', \":c\", `:d`, 1--:e, @n:=1 # :f\n, /* /* :g */ :h -- :i", ["e", "h"]),
    ],
)
def test_a_name_is_a_parameter_except_in_quotes_comments_and_casts(engine, query, names):
    assert parse(query, engine).names == names


@pytest.mark.parametrize("engine", ["postgresql", "mysql"])
@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT 1; DROP TABLE t", "one statement"),
        ("SELECT 'a", "' that is never closed"),
        ("SELECT 1 /* a", r"/\* that is never closed"),
        ("SELECT 1) AS a, (SELECT 2", "parentheses"),
        ("SELECT $1, ?", "as :name"),
        (" -- nothing\n;", "empty"),
        ("SELECT '\0'", "NUL"),
    ],
)
def test_a_bad_statement_is_refused_with_its_cause(engine, query, cause):
    with pytest.raises(BadStatement, match=cause):
        parse(query, engine)


def random_column(chance, engine, name, values):
    """Return the SQL of one column, and the value that the server must give for it."""
    text = "".join(chance.choices(TRICKY, k=chance.randrange(6)))
    escaped, doubled = text.replace("\\", "\\\\").replace("'", "\\'"), text.replace("'", "''")
    number = chance.choice([-1, 2**63, Decimal("-12345678901234567890.123456789"), Decimal("1E-12")])
    if chance.random() < 0.5:
        values[name] = chance.choice([text, text, number, None, text.encode()])
        if values[name] is number and number == -1:
            return (f"0--:{name}", -1) if engine == "mysql" and chance.random() < 0.5 else (f"0-:{name}", 1)
        return f":{name}", values[name]
    if engine == "mysql":
        return f"'{escaped}'", text
    return chance.choice([f"'{doubled}'", f"E'{escaped}'", f"$q${text} $q$"]), text


def test_random_statements_give_back_every_value_and_every_literal(database):
    chance, given = random.Random(13), database.credential()
    fields = DatabaseFields.read({key: value for key, value in given.items() if key != "type"})
    credential = Credential(1, "db", "database", "Production", [], fields, frozenset())
    with Deadline(60), connect(credential, 60, read_only=True) as session:
        for _ in range(300):
            values = {}
            columns = [random_column(chance, database.engine, f"p{n}", values) for n in range(5)]
            comments = ["", "/* it's :a; */", '-- "(:b\n']
            query = "SELECT " + ",".join(sql + chance.choice(comments) for sql, _ in columns)
            statement = parse(query, database.engine)
            assert statement.names == list(values), query
            expected = tuple(f"{value} " if sql.startswith("$q$") else value for sql, value in columns)
            assert list(session.run(statement, values).values) == [expected], query


@pytest.mark.parametrize("engine", ["postgresql", "mysql"])
def test_any_text_is_refused_or_keeps_its_code_and_parameters_when_written_again(engine):
    chance, accepted = random.Random(14), 0
    pieces = [*TRICKY, *"eE1\r\t", "$a$", "a", "'a'", '"a"', "/* :c */", "(1)", ":é", ":b", " ", " "]
    for _ in range(5000):
        query = "".join(chance.choices(pieces, k=chance.randrange(1, 9)))
        try:
            statement = parse(query, engine)
        except BadStatement:
            continue
        assert query.startswith("".join(token.text for token in statement.tokens)), query
        assert parse(statement.text(), engine).code == statement.code, query
        assert parse(f"{statement.text(lambda _: 'NULL')}\n", engine).names == [], query
        accepted += 1
    assert accepted > 1000
