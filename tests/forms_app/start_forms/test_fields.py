import base64
from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fluxo.notation import notation_for
from tests.forms_app.support import FORM, GROUPS, Page, define, form_trigger, submit, upload, visit
from tests.support.documents import LOG_STEPS

pytestmark = pytest.mark.once

EVERY_SHAPE = {
    "Name": {"type": "Text", "max_length": 10},
    "Reason": {"type": "Text", "default": "None given"},
    "Amount": {"type": "Number", "minimum": 0, "maximum": 5000},
    "Nights": {"type": "Integer", "default": 1},
    "DueDate": {"type": "Date"},
    "Arrival": {"type": "DateTime", "optional": True},
    "Urgent": {"type": "Boolean", "default": True},
    "Abroad": {"type": "Boolean", "optional": True},
    "Seats": {"type": "Integer", "choices": [2, 4], "default": 4},
    "Code": {"type": "Text", "pattern": "^C[0-9]+$", "optional": True},
    "Receipt": {"type": "File", "optional": True},
}
LEAST = {"Name": "Ann", "Amount": "12.50", "DueDate": "2027-01-31"}


def test_the_fields_become_the_parameters_with_their_types(fluxo, employee):
    define(fluxo, EVERY_SHAPE)
    more = {
        "Reason": "a\r\nb",
        "Arrival": "2027-07-01T09:30",
        "Urgent": None,
        "Abroad": "false",
        "Seats": "2",
    }
    confirmation = submit(employee, **LEAST, **more, Receipt=upload(b"\0\xff", "bon é.pdf"))

    [run] = fluxo.runs()
    assert run["started_by"] == "employee"
    assert run["parameters"] == {
        "Name": "Ann", "Reason": "a\nb", "Amount": 12.5, "Nights": 1, "DueDate": "2027-01-31",
        "Arrival": "2027-07-01T09:30:00+02:00", "Urgent": False, "Abroad": False, "Seats": 2, "Code": None,
        "Receipt": {
            "name": "bon é.pdf", "content_type": "application/pdf", "size": 2,
            "content_base64": base64.b64encode(b"\0\xff").decode(),
        },
    }  # fmt: skip
    assert (
        "Due date 31 January 2027 Arrival 1 July 2027, 09:30 CEST Urgent No"
        in visit(employee, confirmation).text
    )


def test_defaults_are_shown_and_stand_in_for_an_emptied_field(fluxo, employee):
    define(fluxo, EVERY_SHAPE, trigger={"condition": "{Item.Nights} == 1"})
    shown = visit(employee).values
    assert [shown[name] for name in ("Reason", "Nights", "Urgent", "Seats")] == [
        ["None given"],
        ["1"],
        ["on"],
        ["4"],
    ]
    submit(employee, **LEAST, Nights="")
    parameters = fluxo.runs()[0]["parameters"]
    assert [parameters[name] for name in ("Nights", "Urgent", "Abroad", "Receipt")] == [1, True, None, None]


def test_each_error_stands_beside_its_field_and_nothing_typed_is_lost(fluxo, employee):
    define(fluxo, EVERY_SHAPE)
    typed = {
        "Name": " ",
        "Reason": "a\0",
        "Amount": "5001",
        "Nights": "1.5",
        "DueDate": "2027-02-30",
        "Code": "X1",
    }
    back = Page(visit(employee).send(employee, **typed, Seats="3", Arrival="2027-03-28T02:30"))

    assert "ambiguous or it may not exist" in back.errors.pop("Arrival")
    assert back.errors == {
        "Name": "This field is required.",
        "Reason": "Null characters are not allowed.",
        "Amount": "Enter 5000 or less.",
        "Nights": "Enter a whole number, such as 1250.",
        "DueDate": "Enter a valid date.",
        "Seats": "Choose one of the options.",
        "Code": "This is not in the expected format.",
    }
    assert {name: back.values[name][0] for name in typed} == typed
    assert fluxo.trigger_runs() == []


@pytest.mark.parametrize(
    ("language", "typed", "meant"),
    [
        ("en-us", "1,234.50", "1234.50"), ("en", "1,234", "1234"), ("en", "1.234", "1.234"), ("en", "12,50", "12.50"),
        ("en-in", "12,34,567.8", "1234567.8"), ("en", " −.5 ", "-0.5"), ("nl", "1.234,50", "1234.50"),
        ("nl", "1.234", "1234"), ("de", "1,234", "1.234"), ("de", "12.5", "12.5"), ("de-ch", "1’234.50", "1234.50"),
        ("fr", "1\u202f234,5", "1234.5"), ("es", "1.234,5", "1234.5"), ("es-mx", "1,234", "1234"),
        ("th", "๑๒.๕", "12.5"), ("ja", "１，２００", "1200"),
        ("en", "1.234,50", None), ("nl", "1,234.50", None), ("de", "0.125", None), ("fr", "1.234", None),
        ("en", "1,2345", None), ("en", "1,23,4", None), ("en", "12 50", None), ("en", "1e9", None),
        ("en", "NaN", None), ("en", "€5", None), ("en", "9" * 5000, None), ("en", "-", None),
    ],
    ids=lambda value: str(value)[:12],
)  # fmt: skip
def test_a_number_is_read_as_its_language_writes_it_or_not_at_all(language, typed, meant):
    assert notation_for(language).read_number(typed) == (meant and Decimal(meant))


@given(st.decimals(-(10**12), 10**12, places=3), st.sampled_from(["en", "nl", "fr", "sv", "zh-hans", "ka"]))
def test_a_number_reads_back_as_it_was_shown(number, language):
    notation = notation_for(language)
    assert notation.read_number(notation.write_number(number)) == number


@pytest.mark.parametrize(
    ("languages", "amount", "day"),
    [("nl-NL,nl;q=0.9,en;q=0.8", "1.234,5", "03-02-2027"), ("xx,en-GB", "1,234.5", "03/02/2027"),
     ("en-US", "1,234.5", "02/03/2027"), ("../..,*", "1234.5", "2027-02-03")],
)  # fmt: skip
def test_the_language_is_that_of_the_browser_that_opened_the_form(fluxo, employee, languages, amount, day):
    define(fluxo, {"Amount": {"type": "Number"}, "Day": {"type": "Date"}})
    visit(employee, language=languages).send(employee, Amount=amount, Day=day)
    assert fluxo.runs()[0]["parameters"] == {"Amount": 1234.5, "Day": "2027-02-03"}


def test_a_default_is_written_in_the_persons_language(fluxo, employee):
    define(fluxo, {"Rate": {"type": "Number", "default": 1.125}})
    page = visit(employee, language="de")
    page.send(employee)
    assert (page.values["Rate"], fluxo.runs()[0]["parameters"]) == (["1,125"], {"Rate": 1.125})


def test_a_file_past_its_cap_is_refused_and_one_that_fits_survives_another_error(fluxo, employee):
    fields = ["Name", {"parameter": "Receipt", "max_size": "1KB"}]
    define(fluxo, {"Name": {"type": "Text"}, "Receipt": {"type": "File"}}, form={"fields": fields})
    large = Page(visit(employee).send(employee, Name="Ann", Receipt=upload(b"x" * 1025)))
    assert large.errors == {"Receipt": "Choose a file of at most 1KB."}

    nameless = Page(large.send(employee, Name="", Receipt=upload(b"x" * 1024)))
    assert list(nameless.errors) == ["Name"] and "Attach receipt.pdf" in nameless.text
    colleague = fluxo.member("colleague", groups=["Employees"])
    assert list(Page(nameless.send(colleague, Name="Bob")).errors) == ["Receipt"]
    confirmation = nameless.send(employee, Name="Ann").url
    assert employee.get(f"{confirmation}/files/Receipt").getvalue() == b"x" * 1024


def test_a_body_past_the_limit_is_refused_unread(employee):
    response = employee.post(FORM, {}, CONTENT_LENGTH=str(60 * 1024**2))
    assert response.status_code == 413 and "50MB" in Page(response).text


def test_a_named_type_gives_the_field_of_its_schema(fluxo, employee):
    fluxo.apply(
        groups=GROUPS,
        types={"Size": {"enum": ["S", "L"]}, "Address": {"type": "string", "format": "email"}},
        workflows={
            "flow": {"parameters": {"Size": {"type": "Size"}, "To": {"type": "Address"}}, "steps": LOG_STEPS}
        },
        triggers={"claim": form_trigger()},
    )
    back = Page(visit(employee).send(employee, Size="L", To="nobody"))
    assert "select" in back.tags and list(back.errors) == ["To"]


def test_whatever_is_typed_gives_a_confirmation_or_an_error_beside_a_field(fluxo, employee):
    define(fluxo, {name: each | {"optional": True} for name, each in EVERY_SHAPE.items()})

    @settings(max_examples=15)
    @given(st.sampled_from(list(EVERY_SHAPE)), st.text() | st.text("0123456789-+:.,T "))
    @example("Arrival", "9999-12-31T23:59-12:00")
    @example("Arrival", "0001-01-01T00:00")
    @example("DueDate", "0001-01-01")
    @example("Nights", "9" * 40)
    def check(name, typed):
        response = visit(employee).send(employee, **{name: typed})
        if "You already sent these answers" in response.text:
            response = Page(response).send(employee)
        if response.status_code == 302:
            assert visit(employee, response.url).status == 200
        else:
            assert list(Page(response).errors) == [name]

    check()
