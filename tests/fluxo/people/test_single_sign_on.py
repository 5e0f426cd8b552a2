"""Signing in through the real oidc-provider."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

from fluxo.core.models import Member
from tests.fluxo.people.support import (
    code,
    fill,
    invite,
    join,
    mails,
    sign_in,
    turn_on_second_factor,
    who,
)
from tests.forms_app.support import Page, visit
from tests.support import oidc
from tests.support.web_servers import OidcProvider, Tinyproxy

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def server():
    with OidcProvider("http://127.0.0.1:8000/sign-in/sso/callback") as started:
        yield started


@pytest.fixture
def sso(server, settings, boss):
    """Signs in at the provider, and returns the browser. Its `page` is where that ended."""
    settings.FLUXO_OIDC_ISSUER, settings.FLUXO_OIDC_CLIENT_ID = server.url, "basic"
    settings.FLUXO_OIDC_CLIENT_SECRET = oidc.SECRET
    User.objects.filter(username="ann").update(email="Ann@example.com")

    def come_as(login, browser=None, **fields):
        browser = browser or Client()
        browser.back = oidc.give_consent(server, browser.post("/sign-in/sso", fields).url, login)
        browser.page = Page(browser.get(browser.back, follow=True))
        return browser

    return come_as


@pytest.mark.parametrize("client", ["basic", "body"])
def test_a_verified_address_finds_the_account_and_the_subject_keeps_it(sso, settings, client):
    settings.FLUXO_OIDC_CLIENT_ID = client
    assert "single sign-on" in visit(Client(), "/sign-in").text
    ann = sso("ann@example.com", next="/approvals")
    assert who(ann) == "ann" and "My approvals" in ann.page.text
    assert not who(sso("ann@example.com her successor"))
    User.objects.filter(username="ann").update(email="married@example.com")
    assert who(sso("ann@example.com")) == "ann" and who(sign_in("ann"))


def test_strangers_and_addresses_that_nobody_vouches_for_get_no_account(sso):
    fill(sign_in("boss"), "/account/email", email="ceo@example.com")
    for login in ("stranger@example.com", "ann@example.com unverified", "ceo@example.com", "no-address"):
        assert not who(browser := sso(login)) and "No account is connected" in browser.page.text
    assert User.objects.count() == 2


def test_someone_connects_an_identity_themselves_and_disconnects_it(sso):
    boss = sso("b.oss@example.com unverified", sign_in("boss"), process="connect")
    assert "is connected" in boss.page.text and who(sso("b.oss@example.com unverified")) == "boss"
    ann = sso("b.oss@example.com unverified", sign_in("ann"), process="connect")
    assert "connected to another account" in ann.page.text
    boss.post("/account/disconnect")
    assert not who(sso("b.oss@example.com unverified"))


def test_an_invitation_is_accepted_by_its_address_or_by_its_link(sso, boss, mailbox):
    invite(boss, email="zoe@example.com", role="view")
    assert not who(sso("zoe@example.com unverified"))
    assert who(zoe := sso("zoe@example.com")) == "zoe@example.com" and "Hello, Anna" in zoe.page.text
    assert Member.objects.get(user__username="zoe@example.com").role == "view"
    link = invite(boss, username="sam")
    assert who(sam := sso("sam unverified", next=link)) == "sam" and "Hello" in sam.page.text
    assert not who(sso("another", next=link))
    assert "only way in" in Page(zoe.post("/account/disconnect", follow=True)).text
    for address in ("zoe@example.com", "ann@example.com"):
        fill(Client(), "/password/reset", email=address)
    assert [mail["To"] for mail in mails(mailbox, 2)[1:]] == ["Ann@example.com"]


def test_the_second_factor_is_asked_too_and_someone_without_a_password_can_turn_it_on(sso, boss, settings):
    invite(boss, email="zoe@example.com")
    zoe, usual = sso("zoe@example.com"), settings.ACCOUNT_REAUTHENTICATION_TIMEOUT
    settings.ACCOUNT_REAUTHENTICATION_TIMEOUT = 0
    asked = Page(zoe.get("/account/second-factor", follow=True))
    settings.ACCOUNT_REAUTHENTICATION_TIMEOUT = usual
    assert "Add a second factor" in sso("zoe@example.com", zoe, next=asked.values["next"]).page.text
    key, _ = turn_on_second_factor(zoe)
    again = sso("zoe@example.com")
    assert not who(again) and "Enter your code" in again.page.text
    again.post("/sign-in/code", {"code": code(key)})
    assert who(again)


def test_it_opens_no_account_that_was_closed_or_that_a_manager_connected_before_it_was_shared(
    sso, boss, rival
):
    sso("boss@example.com", sign_in("ann"), process="connect")
    join(sign_in("ann"), invite(rival, username="ann"))
    assert not who(sso("boss@example.com")) and who(sso("ann@example.com"))
    User.objects.filter(username="ann").update(is_active=False)
    assert not who(ann := sso("ann@example.com")) and "This account is closed" in ann.page.text


def test_failures_are_told_and_logged_without_the_secret(sso, server, settings, caplog, receiver):
    back = oidc.give_consent(server, Client().post("/sign-in/sso").url, "ann@example.com")
    assert "failed" in Page((another_browser := Client()).get(back, follow=True)).text
    assert not who(another_browser)
    settings.FLUXO_OIDC_CLIENT_SECRET = "a wrong secret"
    assert "failed" in sso("ann@example.com").page.text and "invalid_client" in caplog.text
    settings.FLUXO_OIDC_ISSUER = receiver.url
    for status in (503, 200):
        receiver.default = lambda *_, status=status: (status, {"not": "a discovery document"})
        assert "failed" in Page(Client().post("/sign-in/sso", follow=True)).text
    assert "a wrong secret" not in caplog.text
    settings.FLUXO_OIDC_ISSUER = ""
    assert Client().post("/sign-in/sso").status_code == 404
    assert "single sign-on" not in visit(Client(), "/sign-in").text


def test_it_goes_through_the_proxy(sso, server, settings):
    with Tinyproxy() as proxy:
        settings.FLUXO_PROXY_URL = proxy.url
        assert who(sso("ann@example.com"))
        assert any(line.startswith(f"POST {server.url}/token") for line in proxy.requests())
