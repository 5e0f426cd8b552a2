"""Who gets in, and what they find."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

from fluxo.core.models import Member
from tests.forms_app.support import FORM, Page, define, submit, upload, visit
from tests.support.product import Product

pytestmark = pytest.mark.once

MARKUP = '"><img src=x><blink>{{ 7|add:42 }}'
ASK = [{"name": "review", "action": "approval", "with": {"group": "Approvers", "question": "{Name}"}}]


def sign_in(password, name="employee", url="/sign-in", browser=None):
    return (browser or Client()).post(url, {"username": name, "password": password})


def test_a_visitor_signs_in_first_and_comes_back_to_the_form(fluxo, employee):
    visitor = Client()
    assert visit(employee).send(visitor, Name="Ann", Amount="1").status_code == 302 and fluxo.runs() == []
    assert sign_in("password", url=visitor.get(FORM).url, browser=visitor).url == FORM
    assert visitor.get(FORM).status_code == 200
    visitor.post("/sign-out")
    assert visitor.get("/").url == "/sign-in?next=/"
    assert sign_in("password", url="/sign-in?next=https://elsewhere.example/").url == "/"


def test_only_submitters_may_open_or_send_a_form(fluxo, employee):
    define(fluxo, trigger={"with": {"submitters": {"users": ["named", "absent"]}}})
    named, manager = fluxo.member("named"), fluxo.member("manager", "manage")
    page = visit(named)
    for browser in (employee, manager):
        assert visit(browser).status == page.send(browser, Name="Ann", Amount="1").status_code == 403
        assert FORM not in visit(browser, "/").links
    assert FORM in visit(named, "/").links and fluxo.runs() == []
    Member.objects.filter(user__username="named").delete()
    assert page.send(named, Name="Ann", Amount="1").status_code == 404


def test_a_submit_needs_the_pages_csrf_token(fluxo, employee):
    strict = Client(enforce_csrf_checks=True)
    strict.cookies = employee.cookies
    page = visit(strict)
    refused = Page(page.send(strict, Name="Ann", Amount="1", csrfmiddlewaretoken=None))
    assert refused.status == 403 and "Nothing was sent" in refused.text and fluxo.runs() == []
    assert page.send(strict, Name="Ann", Amount="1").status_code == 302


@pytest.fixture
def pages(fluxo, employee):
    """A claim full of markup, and the addresses about it of its submitter and its approver."""
    fields = [{"parameter": "Name", "label": MARKUP, "help": MARKUP}, "Pick", "Receipt"]
    parameters = {
        "Name": {"type": "Text"},
        "Pick": {"type": "Text", "choices": [MARKUP]},
        "Receipt": {"type": "File"},
    }
    define(
        fluxo,
        parameters,
        steps=ASK,
        name=MARKUP,
        form={"title": MARKUP, "description": MARKUP, "fields": fields},
    )
    approver = fluxo.member("approver", groups=["Approvers"])
    User.objects.update(first_name=MARKUP)
    own = submit(employee, Name=MARKUP, Pick=MARKUP, Receipt=upload(b"<blink>", "<blink>.html", "text/html"))
    fluxo.work()
    [asked] = [link for link in visit(approver, "/").links if link.startswith("/approvals/")]
    return {employee: [own, f"{own}/state", FORM, "/submissions", "/"], approver: [asked, "/approvals", "/"]}


def test_markup_stays_text_and_a_file_is_only_ever_a_download(fluxo, pages):
    (employee, own), (approver, asked) = pages.items()
    seen = [visit(approver, url) for url in asked]
    approver.post(asked[0], {"outcome": "rejected", "comment": MARKUP})
    seen += [visit(approver, asked[0]), *(visit(employee, url) for url in own)]
    seen.append(Page(visit(employee).send(employee, Name=MARKUP, Receipt=upload(name="<blink>"))))
    seen.append(visit(fluxo.member("manager", "manage"), "/admin/dashboard/"))
    for page in seen:
        assert MARKUP in page.text and "blink" not in page.tags
    for browser, urls in pages.items():
        file = browser.get(f"{urls[0]}/files/Receipt")
        assert (file.getvalue(), file["Content-Type"]) == (b"<blink>", "application/octet-stream")
        assert file["Content-Disposition"].startswith("attachment")
        assert browser.get(f"{urls[0]}/files/Name").status_code == 404


def test_a_member_of_another_organization_finds_nothing(fluxo, pages, tmp_path):
    other = Product(tmp_path, "other")
    define(other)
    stranger = other.member("stranger", "manage", groups=["Employees", "Approvers"])
    (own, state, *_), (asked, *_) = pages.values()
    for url in (FORM, own, state, f"{own}/files/Receipt", asked, f"{asked}/files/Receipt"):
        assert stranger.get(url).status_code == 404
    assert stranger.post(asked, {"outcome": "approved"}).status_code == stranger.post(FORM).status_code == 404
    for url in ("/", "/submissions", "/approvals", "/approvals?answered=1", "/admin/dashboard/"):
        page = visit(stranger, url)
        assert page.status == 200 and "blink" not in page.html and "acme" not in page.html
    assert fluxo.member("colleague", groups=["Employees"]).get(own).status_code == 404


def test_a_business_user_never_lands_in_the_console(fluxo, employee):
    assert employee.get("/admin/", follow=True).redirect_chain[-1][0] == "/"
    assert sign_in("password", url="/admin/login/?next=/admin/").url == "/"
    assert not [link for link in visit(employee, "/").links if "admin" in link]
    assert "/admin/" in visit(fluxo.member("viewer", "view"), "/").links
    assert sign_in("password", "viewer", "/admin/login/?next=/admin/").url == "/admin/"


def test_five_wrong_passwords_lock_that_name_for_five_minutes(fluxo, clock, employee):
    fluxo.member("colleague")
    tries = [("employee", "/sign-in"), (" employee", "/admin/login/"), ("ｅmployee", "/sign-in")] * 2
    assert [sign_in("wrong", *each).status_code for each in tries] == [200] * 4 + [429] * 2
    clock.skip(minutes=4)
    locked = Page(sign_in("password"))
    assert locked.status == 429 and "Wait 5 minutes" in locked.text
    assert sign_in("password", "colleague").status_code == 302
    clock.skip(minutes=1, seconds=1)
    assert sign_in("password").status_code == 302


def change_password(browser, old, new):
    return browser.post("/password", {"old_password": old, "new_password1": new, "new_password2": new})


def test_a_new_password_takes_the_old_one_and_signs_out_everywhere_else(employee):
    elsewhere = Client()
    sign_in("password", browser=elsewhere)
    assert list(Page(change_password(employee, "wrong", "tidal-crane-41")).errors) == ["old_password"]
    assert "too short" in Page(change_password(employee, "password", "abc")).text
    assert change_password(employee, "password", "tidal-crane-41").url == "/"
    assert (employee.get("/").status_code, elsewhere.get("/").status_code) == (200, 302)
    assert (sign_in("password").status_code, sign_in("tidal-crane-41").status_code) == (200, 302)


def test_wrong_current_passwords_are_slowed_too(employee):
    assert [change_password(employee, "wrong", "tidal-crane-41").status_code for _ in range(5)][-2:] == [
        200,
        429,
    ]
