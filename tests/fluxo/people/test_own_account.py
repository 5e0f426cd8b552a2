"""What people do for themselves."""

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.test import Client

from fluxo.core.models import Change
from tests.fluxo.people.support import (
    NEW,
    fill,
    link_in,
    mails,
    reset,
    sign_in,
    who,
)
from tests.forms_app.support import Page, visit


def test_a_name_signs_in_in_any_case_and_an_exact_match_wins(fluxo, boss):
    for name in ("Daan", "Émile", "Sam", "sam"):
        fluxo.member(name)
    typed = ("daan", "éMILE", "Sam", "sam", "SAM")
    assert [who(sign_in(name)) for name in typed] == ["Daan", "Émile", "Sam", "sam", None]
    spellings = ("daan", "DAAN", "Daan", "dAan", "daaN")
    assert [sign_in(name, "wrong").last.status_code for name in spellings] == [200] * 4 + [429]
    from_elsewhere = Client(REMOTE_ADDR="192.0.2.7")
    from_elsewhere.post("/sign-in", {"username": "daan", "password": "password"})
    assert who(from_elsewhere) == "Daan"


def test_a_forgotten_password_is_reset_by_mail_and_the_page_tells_nobody_who_has_an_account(boss, mailbox):
    User.objects.filter(username="ann").update(email="Ann@Example.com")
    pages = [
        fill(Client(headers={"Host": "localhost"}), "/password/reset", email=address).text
        for address in ("nobody@example.com", "ann@example.com")
    ]
    assert pages[0] == pages[1] and "a link is on its way" in pages[0]
    [mail] = mails(mailbox, 1)
    assert not reset(link := link_in(mail.get_content()), "ann") and reset(link) and who(sign_in("ann", NEW))
    again = [fill(Client(), "/password/reset", email="nobody@example.com") for _ in range(5)]
    assert [page.status for page in again] == [200] * 4 + [429] and "Too many attempts" in again[-1].text


@pytest.mark.once
def test_without_a_mail_server_the_pages_say_so(boss):
    assert "Ask a manager" in visit(Client(), "/password/reset").text
    assert "No mail server" in fill(Client(), "/password/reset", email="ann@example.com").text
    assert "No mail server" in fill(sign_in("ann"), "/account/email", email="ann@example.com").text
    assert User.objects.get(username="ann").email == "ann@example.com"


@pytest.mark.once
def test_people_edit_their_name_and_with_their_password_their_email(boss, mailbox, clock):
    User.objects.filter(username="ann").update(email="old@example.com")
    ann = sign_in("ann")
    clock.skip(minutes=11)
    second_tab = visit(ann, "/account")
    assert "Ann <b>" in fill(ann, "/account", first_name="Ann", last_name="<b>").text
    assert "Someone changed this" in Page(second_tab.send(ann, "/account", first_name="Anna")).text

    assert ann.post("/account/email", {"email": "thief@example.com"}).url.startswith("/account/confirm?")
    assert "not your password" in fill(ann, "/account/confirm", password="wrong").text
    fill(ann, "/account/confirm", password="password")
    assert list(fill(ann, "/account/email", email="no address").errors) == ["email"]
    fill(ann, "/account/email", email="new@example.com")
    [mail] = mails(mailbox, 1)
    assert mail["To"] == "old@example.com" and "new@example.com" in mail.get_content()
    said = Change.objects.filter(actor="ann").order_by("pk").values_list("summary", flat=True)
    assert list(said) == ["changed name", "changed email"]


@pytest.mark.once
def test_a_refused_change_of_password_stores_none(boss):
    boss.post("/password", {"old_password": "almost-right", "new_password1": NEW, "new_password2": NEW})
    stored = AccessAttempt.objects.get().post_data
    assert NEW not in stored and "almost-right" not in stored


@pytest.mark.once
def test_refusals_faults_and_signing_out_have_fluxos_pages(fluxo, boss, monkeypatch):
    refused = visit(fluxo.member("viewer", "view"), "/admin/core/member/")
    assert (
        refused.status == 403
        and "Your role does not allow it" in refused.text
        and "/account" in refused.links
    )
    assert boss.get("/admin/password_change/").url == "/password"
    assert "Sign out" in visit(boss, "/admin/logout/").text and who(boss)
    assert boss.post("/admin/logout/").url == boss.get("/sign-out").url == "/sign-in" and not who(boss)
    assert "cannot read this request" in Page(Client().get("/", headers={"Host": "unknown.example"})).text
    monkeypatch.delattr("fluxo.people.mail.is_set_up")
    broken = visit(Client(raise_request_exception=False), "/password/reset")
    assert broken.status == 500 and "Something went wrong" in broken.text
