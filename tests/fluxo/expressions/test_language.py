import hashlib
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from fluxo.expressions import EvaluationError, ExpressionSyntaxError, Scope, parse, parse_template

ITEM = {
    "Subject": "Your INVOICE",
    "Lines": [{"Quantity": 12}],
    "first name": "Ada",
    "a": 1,
    "A": 2,
    "count": "10",
    "big": 9007199254740993123,
    "tags": ["Gold"],
    "trap": "{Env.base}",
}
SCOPE = Scope(
    {"Item": ITEM, "Env": {"base": "https://erp.example.com/v1"}},
    datetime(2027, 2, 28, 11, tzinfo=UTC),
    ZoneInfo("Europe/Amsterdam"),
)


@pytest.mark.parametrize(
    "source",
    [
        'contains({Item.Subject}, "invoice") and {Item.Lines[0].Quantity} >= 10',
        '{item.subject} == "Your INVOICE" and {Item.a} == 1 and {Item.A} == 2',
        '{Item["first name"]} in ["Ada", "Grace"] and "x" not in {Item.tags}',
        "0.1 + 0.2 == 0.3 and 2 + 3 * 4 == 14 and 10 - 2 - 3 == 5 and -7 / 2 == -3.5",
        '{Item.count} > 9 and {Item.count} < "9"',
        "{Item.big} + 1 == 9007199254740993124 and {Item.big} != 9007199254740993122",
        "{Item.gone} == null and {Item.gone} != 0 and not {Item.gone} and {Item.gone} + 1 == null",
        'not ({Item.gone} < 1 or {Item.gone} >= 1 or contains({Item.gone}, "") or 1 in {Item.gone})',
        'true != 1 and "" != null',
        'starts_with({Item.Subject}, "YOUR") and ends_with({Item.Subject}, "voice") and contains({Item.tags}, "gold")',
        r'matches("C42", "^C\d+$") and not matches("c42", "^C")',
        "between(5, 5, 6) and not between(null, 1, 2) and empty([]) and not empty(0)",
        'length({Item.tags}) == 1 and upper(lower("Ab")) == "AB"',
        'coalesce(null, 0, 1) == 0 and number(" 1.50") == 1.5',
        'now() == "2027-02-28T12:00" and now > "2027-02-28" and now == "2027-02-28T11:00Z"',
        'add_days("2027-03-27", 2) == "2027-03-29" and format_date(now(), "%d-%m %H") == "28-02 12"',
        'is_anniversary("1990-02-28") and is_anniversary("2000-02-29") and not is_anniversary("1990-03-01")',
        'days_since("2027-02-26") == 3 and days_until("2027-02-26") == -2',
    ],
)
def test_these_hold(source):
    outcome = parse(source).test(SCOPE)
    assert (outcome.value, outcome.error) == (True, None)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("{Item.a}", "1 is not true or false"),
        ("{Item.Subject} > 3", '"Your INVOICE" cannot be compared with 3'),
        ("1 / 0 == 1", "1 cannot be divided by zero"),
        ("not {Item.Subject}", '"Your INVOICE" is not true or false'),
        ('days_since("soon") > 1', '"soon" is not a date'),
        ("add_days(now, 99999999999) > now", "out of range"),
    ],
)
def test_a_condition_that_fails_never_holds(source, error):
    outcome = parse(source).test(SCOPE)
    assert not outcome.holds and error in outcome.error


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{Item.a} = 1", "Unexpected '=' (compare with ==) at position 10"),
        ("1 +", "The expression ends too early at position 4"),
        ('1 == "a', "A quote is never closed at position 6"),
        ("true and contians(1, 2)", "Unknown function contians (did you mean contains?) at position 10"),
        ("between(1)", "between(value, low, high) at position 1"),
        ('matches("a", "(")', "cannot read the regular expression"),
        ("1" * 4001, "at most 4,000 characters"),
        ("not " * 100 + "true", "nested more than 64 deep"),
    ],
)
def test_a_syntax_error_shows_its_position(source, message):
    with pytest.raises(ExpressionSyntaxError) as caught:
        parse(source)
    assert message in str(caught.value)


def test_an_evaluation_lists_the_clauses_that_it_reached_and_words_the_one_that_failed():
    outcome = parse("{Item.a} == 1 and 20 <= {Item.Lines[0].Quantity} and {Item.A} == 2").test(SCOPE)
    assert [(each["clause"], each["value"]) for each in outcome.clauses][:4] == [
        ("{Item.a}", "1"),
        ("{Item.a} == 1", "true"),
        ("{Item.Lines[0].Quantity}", "12"),
        ("20 <= {Item.Lines[0].Quantity}", "false"),
    ]
    assert outcome.why_not() == "{Item.Lines[0].Quantity} was 12, and the condition needs at least 20"


def test_buckets_follow_the_documented_hash_and_are_even_and_independent():
    def bucket(value, name):
        return parse(f'bucket({{Item}}, "{name}")').value(Scope({"Item": value}, SCOPE.now))

    assert bucket("c7", "a") == int.from_bytes(hashlib.sha256(b"a:c7").digest()[:8], "big") % 100
    quarters = Counter((bucket(n, "a") < 50, bucket(n, "b") < 50) for n in range(4000))
    assert len(quarters) == 4 and all(900 < count < 1100 for count in quarters.values())


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("{Item.Lines}", [{"Quantity": 12}]),
        ("{= {Item.a} / 4}", Decimal("0.25")),
        ('{{{Item.a}}} {= "}"} [{Item.gone}] {Item.big} {= 10 * 10}', "{1} } [] 9007199254740993123 100"),
        ("say {Item.trap}", "say {Env.base}"),
    ],
)
def test_templates(source, value):
    assert parse_template(source).value(SCOPE) == value


def test_a_value_cannot_change_where_a_url_leads():
    def url(value):
        return parse_template("{Env.base}/s/{Item}/book").url(
            Scope({**SCOPE.values, "Item": value}, SCOPE.now)
        )

    assert url("a/b?c#d") == "https://erp.example.com/v1/s/a%2Fb%3Fc%23d/book"
    for value in (None, ".", ".."):
        with pytest.raises(EvaluationError):
            url(value)
