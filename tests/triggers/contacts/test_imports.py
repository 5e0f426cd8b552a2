import csv
import io

import pytest
from django.core.management import CommandError

from fluxo.work import jobs
from tests.support.shop import Shop, rule
from triggers.contacts import changes
from triggers.contacts.imports import sheet, uploads

TYPES = {"attributes": {"balance": "Number", "joined": "Date"}}
CLEAN = "id,first_name,phone,balance,joined\n007,Zoë,0812345678,1234.5,2027-03-28\n8,Lek,+6621234567,-3,2026-04-03\n"
CONTACTS = {
    "007": {"first_name": "Zoë", "phone": "0812345678", "balance": 1234.5, "joined": "2027-03-28"},
    "8": {"first_name": "Lek", "phone": "+6621234567", "balance": -3, "joined": "2026-04-03"},
}


def dated(first, second):
    return CLEAN.replace("2027-03-28", first).replace("2026-04-03", second)


AS_PEOPLE_SAVE_IT = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,50"),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "header": CLEAN.replace("id,first_name,phone", " ID , First Name,PHONE "),
    "title and empty rows": 'Customers; "spring, 2027\n\n' + CLEAN.replace("\n", "\n,,,,\n\n"),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "text formulas": CLEAN.replace("007", '="007"'),
    "thousands": CLEAN.replace("1234.5", '"1,234.50"'),
    "accounting": CLEAN.replace("-3,", "(3.00),").replace("1234.5", "１２３４．５"),
    "day first": dated("28/03/2027", "3/4/2026"),
    "month first": dated("3/28/2027 12:00:00 AM", "04/03/2026"),
    "dots": dated("28.03.2027", "03.04.2026"),
    "words": dated("28-Mar-2027", '"April 3rd, 2026"'),
    "year first": dated("2027/3/28", "2026-04-03 00:00:00"),
}


@pytest.mark.once
@pytest.mark.parametrize("channel", [TYPES, {}], ids=["declared", "undeclared"])
def test_files_as_people_save_them_give_the_same_contacts(fluxo, channel):
    shop = Shop(fluxo, channel)
    for name, content in {"clean": CLEAN, **AS_PEOPLE_SAVE_IT}.items():
        assert shop.load(content) == "Rows: 2. Created 2, updated 0, unchanged 0, refused 0.\n", name
        assert shop.contacts() == CONTACTS, name
        for contact in CONTACTS:
            shop.ok("DELETE", f"contacts/{contact}")


@pytest.mark.once
@pytest.mark.parametrize(
    ("content", "message", "flags", "value"),
    [
        (
            "id,x\na,03/04/2027",
            'Line 2: "03/04/2027".*--date-order.*dmy for 2027-04-03',
            "--date-order=mdy",
            "2027-03-04",
        ),
        ("id;x\na;1.234", 'Line 2: "1.234".*--decimal-mark', "--decimal-mark=comma", 1234),
        (
            "id,x\n\na,Zoë".encode("cp1252"),
            "Line 3 is not UTF-8.*--encoding",
            "--encoding=windows-1252",
            "Zoë",
        ),
        ("id\tx\r\na\tZoë".encode("utf-16"), "not UTF-8.*--encoding", "--encoding=utf-16", "Zoë"),
        ("Customer No,x\na,b", 'no column "id".*--id-column', "--id-column=customer no", "b"),
    ],
    ids=["date", "number", "windows", "utf-16", "id"],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(fluxo, content, message, flags, value):
    shop = Shop(fluxo)
    with pytest.raises(CommandError, match=message):
        shop.load(content)
    assert shop.contacts() == {}
    shop.load(content, flags)
    assert shop.contacts() == {"a": {"x": value}}


@pytest.mark.once
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "The file is empty"),
        ("id,Name,name\na,b,c", 'the column "name" twice'),
        ('id,name\na,b\nc,"Lek\nd,e\n', "The row at line 3 cannot be read"),
        (
            "id,x\na,13/01/2027\nb,01/13/2027\nc,01/02/2027",
            'Line 4: "01/02/2027" in the column x is ambiguous',
        ),
    ],
)
def test_a_file_that_cannot_be_understood_writes_nothing(fluxo, content, message):
    shop = Shop(fluxo)
    with pytest.raises(CommandError, match=message):
        shop.load(content)
    assert shop.contacts() == {}


def test_bad_rows_are_reported_by_line_and_an_empty_cell_changes_nothing(fluxo):
    shop = Shop(fluxo, TYPES)
    shop.set("a", note="kept", zip=10110, balance=1)
    content = 'id,note,zip,balance\na,,10110,1.0\nb,"two\nlines",,\n,x,,\n'
    content += "c,,,lots\nd,a,b,1,2\n1.2E+15,,,\ne,\0,,\nThe end\nTotal,,,1\n"
    assert shop.load(content).splitlines() == [
        "Line 5 was refused. The id is empty.",
        'Line 6 was refused. balance: "lots" is not a number.',
        "Line 7 was refused. The row has 5 cells, and the header has 4.",
        "Line 8 was refused. A spreadsheet has rounded the id to 1.2E+15. Format the column as text there.",
        "Line 9 was refused. The row holds a NUL character.",
        "Line 10 was refused. The row has 1 cell, and the header has 4.",
        "Line 11 was refused. The row is a total, not a contact.",
        "Rows: 9. Created 1, updated 0, unchanged 1, refused 7.",
    ]
    assert shop.contacts() == {"a": {"note": "kept", "zip": 10110, "balance": 1}, "b": {"note": "two\nlines"}}


def test_a_row_of_units_changes_no_type_and_an_audience_may_be_in_capitals(fluxo):
    shop = Shop(fluxo)
    assert "Line 2 was refused" in shop.load("id,weight,audiences\n,kg,\na,71.5,GOLD\n")
    contact = shop.ok("GET", "contacts/a")
    assert (contact["attributes"], contact["audiences"]) == ({"weight": 71.5}, ["gold"])


def test_the_api_previews_and_takes_the_option_without_a_second_upload(fluxo):
    shop = Shop(fluxo, changed=rule())
    content = b"id,joined\na,03/04/2027\n=b,x,y\n"
    response = shop.api("POST", "imports", content, content_type="text/csv")
    assert response.status_code == 202
    route = response["Location"].partition("/channels/shop/")[2]

    def after(**options):
        if options:
            shop.ok("POST", f"{route}/start", options)
        fluxo.work()
        return shop.ok("GET", route)

    assert "date_order" in after()["error"]
    preview = after(date_order="dmy", preview=True)
    assert (preview["status"], preview["sample"][0]["attributes"]) == ("previewed", {"joined": "2027-04-03"})
    assert shop.contacts() == {}
    done = after(preview=False)
    assert (done["status"], done["created"], done["refused_rows"][0]["line"]) == ("succeeded", 1, 3)
    assert b'"3","The row has 3 cells' in b"".join(shop.api("GET", f"{route}/refused").streaming_content)
    assert shop.decided() == [("a", "started")]
    assert shop.api("POST", f"{route}/start").status_code == 409


def test_an_import_whose_worker_dies_goes_on_at_its_last_batch(fluxo, clock, monkeypatch):
    shop, write, calls = Shop(fluxo), changes.write, []

    def second_batch_dies(*arguments):
        calls.append(results := write(*arguments))
        if len(calls) == 2:
            raise jobs.LeaseLost
        return results

    monkeypatch.setattr(changes, "write", second_batch_dies)
    monkeypatch.setattr(uploads, "_PART_SIZE", 1001)
    content = "id,name\n" + "".join(f"c{n},Zoë\n" for n in range(600))
    monkeypatch.setattr(sheet, "_BATCH_ROWS", 500)
    route = f"imports/{shop.ok('POST', 'imports', content.encode(), content_type='text/csv')['key']}"
    fluxo.work()
    assert [shop.ok("GET", route)[key] for key in ("status", "done", "rows")] == ["running", 500, 600]
    clock.skip(seconds=30)
    fluxo.work()
    assert [shop.ok("GET", route)[key] for key in ("status", "done", "created")] == ["succeeded", 600, 600]


@pytest.mark.once
def test_a_body_past_the_limit_is_refused_and_not_kept(fluxo, monkeypatch):
    shop = Shop(fluxo)
    monkeypatch.setattr(uploads, "MAX_SIZE", 10)
    assert shop.api("POST", "imports", CLEAN.encode(), content_type="text/csv").status_code == 413
    assert shop.ok("GET", "imports")["results"] == []


def test_an_export_holds_no_formula_and_imports_as_no_change(fluxo):
    shop = Shop(fluxo)
    shop.set(
        "=1+1", note="@SUM(A1)", phone="+6621234567", debt=-3, tags=["a"], vip=True, **{"-x": "'=quoted"}
    )
    shop.ok("PUT", "audiences/gold/members/=1+1")
    exported = b"".join(shop.api("GET", "export").streaming_content)
    assert list(csv.reader(io.StringIO(exported.decode("utf-8-sig")))) == [
        ["id", "'-x", "debt", "note", "phone", "tags", "vip", "audiences"],
        ["'=1+1", "''=quoted", "-3", "'@SUM(A1)", "'+6621234567", '["a"]', "true", "gold"],
    ]
    assert "unchanged 1" in shop.load(exported)
