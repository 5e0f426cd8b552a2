"""People at their browsers."""

import base64
import html
import re
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.contrib.auth.models import User
from django.test import Client

from fluxo.core.models import Member
from tests.forms_app.support import Page, visit
from tests.support.servers import wait_until
from tests.support.smtp import read

ADD = "/admin/core/member/add/"
NEW = "tidal-crane-41"


def sign_in(name, password="password", url="/sign-in"):
    """The browser, whether or not it got in. Its `last` is the response."""
    browser = Client()
    browser.last = browser.post(url, {"username": name, "password": password})
    return browser


def who(browser):
    response = browser.get("/account")
    return response.context["user"].username if response.status_code == 200 else None


def fill(browser, url, **answers):
    """Send the page's form as a browser would, and return the page that it ends on."""
    values = visit(browser, url).values | answers
    data = {name: value for name, value in values.items() if name and value is not None}
    return Page(browser.post(url, data, follow=True))


def link_in(text):
    return html.unescape(re.search(r"http://127\.0\.0\.1:8000(/[^\s<]+)", text)[1])


def invite(manager, **fields):
    page = fill(manager, ADD, **fields)
    assert 'id="link"' in page.html, page.text
    return link_in(page.html)


def join(browser, link, password=NEW, **more):
    answers = {"first_name": "Ann", "password": password, "password_again": password}
    return fill(browser, link, **answers | more)


def page_of(name, org="acme", then="change/"):
    return f"/admin/core/member/{Member.objects.get(user__username=name, organization__slug=org).pk}/{then}"


def help_with(manager, name, what):
    return manager.post(page_of(name, then=f"account/{what}/"), follow=True)


def reset_link(manager, name):
    return link_in(help_with(manager, name, "reset-link").content.decode())


def reset(link, password=NEW):
    """Whether the link set the password."""
    browser = Client()
    if (opened := browser.get(link)).status_code != 302:
        assert "no longer works" in Page(opened).text
        return False
    return "Your password is set" in fill(browser, opened.url, password1=password, password2=password).text


def superuser(name="root"):
    User.objects.create_superuser(name, password="password")
    return sign_in(name)


def mails(mailbox, count):
    wait_until(lambda: len(mailbox.envelopes) >= count, "the mail")
    return [read(envelope) for envelope in mailbox.envelopes]


def code(key):
    """What an authenticator app shows now."""
    return TOTP(base64.b32decode(key), 6, SHA1(), 30).generate(time.time()).decode()


def turn_on_second_factor(browser):
    """The app's key, and the recovery codes."""
    page = visit(browser, "/account/second-factor")
    key = re.search(r'id="key">(\w+)<', page.html)[1]
    shown = Page(browser.post("/account/second-factor", {"code": code(key)}, follow=True))
    return key, re.findall(r"<li>(\d{8})</li>", shown.html)
