import csv
import io
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from fluxo import jsontext
from fluxo.expressions import EvaluationError, ExpressionSyntaxError, Scope, make_file, parse
from fluxo.masking import MASK, Masker

LINES = [
    {"sku": "b", "price": Decimal("0.1"), "qty": 3, "tags": ["x", "y"]},
    {"sku": "a", "price": 0.2, "qty": None, "tags": []},
    {"sku": "b", "price": "19.99", "qty": 1, "tags": ["x"]},
]


def scope(**values):
    now = datetime(2027, 2, 28, 11, tzinfo=UTC)
    return Scope({"Lines": LINES} | values, now, ZoneInfo("Europe/Amsterdam"))


def value(source, **values):
    return parse(source).value(scope(**values))


def error(source, **values):
    return parse(source).evaluate(scope(**values)).error


@pytest.mark.parametrize(
    ("source", "as_json"),
    [
        ("[if(true, 1, 1 / 0), if(null, 1 / 0, 2)]", "[1,2]"),
        ("sum(map({Lines}, {Each.price}))", "20.29"),
        ("sum(map({Lines}, {Each.price} * {Each.qty}))", "20.29"),
        ("[sum([]), sum(null), 100 / 0.1, 0 * -1, map(null, 1), filter(null, true)]", "[0,0,1000,0,[],[]]"),
        ("map({Lines}, map({each.tags}, upper({Each})))", '[["X","Y"],[],["X"]]'),
        ("map(sort({Lines}, {Each.qty}), {Each.price})", '["19.99",0.1,0.2]'),
        ("map(sort({Lines}, {Each.sku}), {Each.price})", '[0.2,0.1,"19.99"]'),
        (
            '[sort([10, null, "9", 1.5]), sort(["10", "9"]), sort([true, false])]',
            '[[1.5,"9",10,null],["10","9"],[false,true]]',
        ),
        ("map(group_by({Lines}, {Each.sku}), [{Each.key}, length({Each.items})])", '[["b",2],["a",1]]'),
        (
            'unique([1, 1.0, "1", true, 10, 10.0, 100, 0, 0.0, null, null, [1], [1.0]])',
            '[1,"1",true,10,100,0,null,[1]]',
        ),
        ('length(unique([object("a", 1, "b", 2), object("b", 2, "a", 1)]))', "1"),
        ("[flatten([[1, [2]], 3, []]), reverse([1, 2])]", "[[1,[2],3],[2,1]]"),
        (
            '[slice("abcd", 1, -1), slice([1, 2, 3], -2), slice([1], 5), slice(null, 1)]',
            '["bc",[2,3],[],null]',
        ),
        ('[min([3, null, 2]), max(1, 7, 3), min([]), max(["a", "b"])]', '[2,7,null,"b"]'),
        ('merge(object("a", 1, "b", 2), null, object("a", null))', '{"a":null,"b":2}'),
        ("keys(merge(map({Lines}, object({Each.sku}, 1))))", '["b","a"]'),
        ('[text(1.50), text(null), text([true]), join([1, null, "a"], "-")]', '["1.50","","[true]","1--a"]'),
        (
            '[split("a,,b", ","), split("", ","), split(null, ","), split("ab", "")]',
            '[["a","","b"],[],[],["a","b"]]',
        ),
        ('[replace("a.b.c", ".", "$1"), replace("a", "", "x"), trim(" a\\n")]', '["a$1b$1c","a","a"]'),
        (
            r'[extract("Nº 42", "(\d+)"), extract("a", "(b)"), extract("ab", "b"), extract("a", "a(b)?")]',
            '["42",null,"b",null]',
        ),
        (
            "[round(2.5), round(-2.5), round(2.675, 2), round(1250, -2), round(-0.4), round(null)]",
            "[3,-3,2.68,1300,0,null]",
        ),
        (
            '[format_number(1234.565, 2), format_number(-1234.5, 0, "de"), format_number(1234567, 1, "en-IN")]',
            '["1,234.57","-1.235","12,34,567.0"]',
        ),
        (
            "format_number(123456789012345678901234567890.125, 2)",
            '"123,456,789,012,345,678,901,234,567,890.13"',
        ),
        ('[date("2027-03-01"), date("20270301"), date(null)]', '["2027-03-01","2027-03-01",null]'),
        (
            'unique([date(1800000000), date("1800000000"), date("Fri, 15 Jan 2027 03:00:00 EST"), '
            'date("15 Jan 2027 08:00 -0000"), date("2027-01-15T08:00Z")])',
            '["2027-01-15T09:00:00+01:00"]',
        ),
        (
            '[add_time("2027-03-28T01:00", "90m"), add_time("2027-03-01", "-1h30m")]',
            '["2027-03-28T03:30:00+02:00","2027-02-28T22:30:00+01:00"]',
        ),
        (
            """to_json(parse_json('{"a": [1.10, 12345678901234567890123]}'))""",
            r'"{\"a\":[1.10,12345678901234567890123]}"',
        ),
        ("""parse_xml('<o id="1"><l>a</l><l>b</l></o>')""", '{"@id":"1","l":["a","b"]}'),
        ('[base64("é"), slice(sha256("abc"), 0, 8), base64(file("a", "é"))]', '["w6k=","ba7816bf","w6k="]'),
        ('file("a.CSV", "é")', '{"name":"a.CSV","content_type":"text/csv","size":2,"content_base64":"w6k="}'),
        ('to_csv([object("a", -1), object("b", "x,y", "a", null)])', r'"a,b\r\n-1,\r\n,\"x,y\"\r\n"'),
        ('[to_csv([]), to_csv([[1, "=2"]], ";", false)]', r'["","1;=2\r\n"]'),
    ],
)
def test_a_function_gives(source, as_json):
    assert jsontext.dumps(value(source)) == as_json


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sum(map({Lines}, {Each.sku} * 2))", '"b" is not a number (at Lines[0].sku)'),
        ("sum(map({Lines}, {Each.sku}))", '"b" is not a number (at Lines[0].sku)'),
        ("map(filter({Lines}, {Each.qty} == 1), -{Each.sku})", '"b" is not a number (at Lines[2].sku)'),
        ("map({Lines}, map({Each.tags}, round({Each})))", '"x" is not a number (at Lines[0].tags[0])'),
        ("map({Lines}, 1 / length({Each.tags}))", "1 cannot be divided by zero (at Lines[1])"),
        ("filter({Lines}, {Each.qty})", "3 is not true or false (at Lines[0].qty)"),
        ("map({Lines[0].sku}, 1)", '"b" is not a list (at Lines[0].sku)'),
        ('sort([1, "a"])', '"a" cannot be compared with 1'),
        ('date("1 Jan 2027 01:00 PM")', "is not a date in ISO 8601, RFC 822 or Unix seconds"),
        ("date(1800000000000)", "is not a date in"),
        ('add_time(now, "soon")', '"soon" is not a duration'),
        ('format_number(1, 2, "../x")', "is not a locale"),
        (
            'parse_json(file("a.json", "{\\n]"))',
            "the file a.json cannot be read as JSON: object keys must be strings in line 2",
        ),
        ("""parse_xml('<!DOCTYPE a [<!ENTITY b "c">]><a/>')""", "XML with a DTD is refused"),
        ('parse_csv("a,a\\n1,2")', 'has two columns named "a"'),
        ('parse_csv("Report\\na;b\\n1;2")', "has a cell in line 2 under no column's name"),
        ("""parse_csv('a\\n"b')""", "cannot be read as CSV in line 2"),
        ('text(object("name", "a", "content_omitted", "Too large."))', "is not there (Too large)"),
    ],
)
def test_bad_data_is_named_with_its_path(source, message):
    assert message in error(source)


def test_saving_refuses_a_wrong_call_and_hints_only_at_a_near_name():
    for source, message in {
        "1 + Summ([1])": "Unknown function Summ (did you mean sum?) at position 5",
        "vlookup(1)": "Unknown function vlookup at position 1",
        'object("a")': "Wrong number of arguments for object(name, value, …) at position 1",
        'extract("a", "(")': "RE2 cannot read the regular expression in extract at position 1",
    }.items():
        with pytest.raises(ExpressionSyntaxError) as caught:
            parse(source)
        assert str(caught.value) == message


def test_each_is_the_innermost_element_and_is_no_reference_to_check():
    source = "[map({Each.list}, {Each} * {Factor}), {Each.name}]"
    assert [each.source for each in parse(source).references] == ["{Each.list}", "{Factor}", "{Each.name}"]
    assert value(source, Each={"list": [1, 2], "name": "outer"}, Factor=2) == [[2, 4], "outer"]


def test_a_trace_shows_a_function_over_a_list_and_not_its_last_element():
    outcome = parse("length(filter({Lines}, {Each.qty} > {Least})) > 1").test(scope(Least=2))
    assert [each["clause"] for each in outcome.clauses][:3] == [
        "{Lines}",
        "{Least}",
        "filter({Lines}, {Each.qty} > {Least})",
    ]
    assert outcome.why_not().endswith("was 1, and the condition needs more than 1")


@pytest.mark.parametrize(
    ("source", "left", "right", "function"),
    [
        ("{A} > {B}", "100.00", "99.00", "number"),
        ("{A} == {B}", "1.0", "1.00", "number"),
        ("between({A}, {B}, {B})", "100", "99", "number"),
        ("not empty(filter([{A}], {Each} > {B}))", "100", "99", "number"),
        ("{A} > {B}", "2027-01-01T09:00Z", "2027-01-01T10:00+02:00", "date"),
        ("{A} == {B}", "17", "18", None),
        ("{A} > {B}", "a", "b", None),
    ],
)
def test_the_trace_says_when_numbers_or_dates_were_compared_as_text(source, left, right, function):
    outcome = parse(source).test(scope(A=left, B=right))
    notes = [each["note"] for each in outcome.clauses if "note" in each]
    assert outcome.value is False
    assert notes == (
        [f"compared as text; use {function}() to compare them as {function}s"] if function else []
    )
    assert all(note in outcome.why_not() for note in notes)


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("map({Many}, map({Many}, {Many}))", "64 MB"),
        ("map({Many}, {Long})", "64 MB"),
        ('replace({Long}, "a", {Long})', "64 MB"),
        ("join({Many}, {Long})", "64 MB"),
        ('format_date(now, "%999999999Y")', "64 MB"),
        ("lower([" + "{Long}," * 20 + "1])", "64 MB"),
        ('split({Long}, "")', "1,000,000 operations"),
        ("filter({Many}, {Each} in {Long})", "1,000,000 operations"),
        ("to_csv(map({Many}, object({Each}, 1)))", "1,000,000 operations"),
    ],
)
def test_an_evaluation_past_its_budget_names_the_limit(source, limit):
    assert f"limit of {limit}" in error(source, Many=list(range(3000)), Long="a" * 5_000_000)


def test_large_honest_work_is_within_the_budget():
    rows = [{"id": n, "price": Decimal("0.1")} for n in range(10_000)]
    assert value("sum(map(parse_csv(to_csv({Rows})), {Each.price} * 2))", Rows=rows) == 2000
    assert (
        value("length(filter({Rows}, {Each.id} in map(slice({Rows}, 0, 1000), {Each.id})))", Rows=rows)
        == 1000
    )
    # Without a function that repeats, nothing is counted, however large the data.
    assert value(" or ".join(['"b" in {Long}'] * 40), Long="a" * 10_000_000) is False


def test_files_are_read_through_the_scope_in_their_own_encoding():
    content = "naam;prijs\r\nZoë;1,50\r\n\r\n".encode("cp1252")
    rows = [{"naam": "Zoë", "prijs": "1,50"}]
    bare = make_file("a.csv", "text/csv", content)
    assert 'the file a.csv is not "UTF-8" text: name its encoding' in error("parse_csv({F})", F=bare)
    assert value('parse_csv(text({F}, "windows-1252"))', F=bare) == rows
    stored = {"name": "a.csv", "content_type": "text/csv; charset=cp1252", "content_base64": None}
    assert parse("parse_csv({F})").value(replace(scope(F=stored), read_file=lambda file: content)) == rows
    xml = make_file("a.xml", "text/xml", '<?xml version="1.0" encoding="UTF-16"?><a>é</a>'.encode("utf-16"))
    assert value("parse_xml({F})", F=xml) == "é"


@pytest.mark.parametrize(
    "text", ["\ufeffa,b\n1,2", "sep=;\r\na;b\r\n1;2", "a\tb\r1\t2\r", '\n"a", "b",\n,,\n1, 2,\n', "a|b\n1|2"]
)
def test_csv_as_people_save_it(text):
    assert value("parse_csv({T})", T=text) == [{"a": "1", "b": "2"}]


def test_spaces_in_a_cell_are_data():
    assert value("parse_csv({T})", T="a,b\n 1, 2 ") == [{"a": " 1", "b": " 2 "}]


def test_csv_holds_no_formula_and_reads_back_unchanged():
    cells = ["=1+1", " @x", "'=quoted", "-5", "+31 6", "a;=b", 'say "hi"\r\nbye', " padded ", "007"]
    rows = [{"=name": cell} for cell in cells]
    written = value("to_csv({Rows})", Rows=rows)
    seen = [row[0] for row in csv.reader(io.StringIO(written, newline=""))]
    assert [cell for cell in seen if cell.lstrip().startswith(tuple("=+-@"))] == ["-5"]
    assert value("parse_csv({T})", T=written) == rows


def test_an_error_masks_the_value_that_it_quotes():
    masked = replace(scope(Key="s3cret-key"), mask=lambda each: "***" if each == "s3cret-key" else each)
    for source in ("parse_json({Key})", "sum([{Key}])", "date({Key})"):
        with pytest.raises(EvaluationError, match=r'"\*\*\*"') as caught:
            parse(source).value(masked)
        assert "s3c" not in str(caught.value)


@pytest.mark.parametrize(
    "source",
    [
        'slice({Key}, 0, 6) == "x"',
        '"x" in [replace({Key}, "-", "")]',
        "slice({Key}, 0, 6)",
        "number(slice({Key}, 0, 6)) > 1",
        'empty(map(split({Key}, "-"), {Each} * 2))',
        'sum(split({Key}, "-")) > 1',
    ],
)
def test_what_is_computed_from_a_secret_is_in_no_trace_or_error(source):
    outcome = parse(source).test(replace(scope(Key="s3cret-key"), mask=Masker(["s3cret-key"])))
    said = str([outcome.clauses, outcome.error or outcome.why_not()])
    assert "s3cret" not in said and MASK in said
