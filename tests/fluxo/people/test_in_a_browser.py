"""A new colleague's first day on a phone, and the pages of those who let them in."""

import os
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from tests.fluxo.people.support import NEW, code, page_of, superuser
from tests.support.browser import open_page, serious_axe_findings

pytestmark = pytest.mark.once

PHONE, DESKTOP = {"width": 375, "height": 740}, {"width": 1280, "height": 900}


def check(page, name):
    """The page fits a phone and passes axe."""
    for size in (DESKTOP, PHONE):
        page.set_viewport_size(size)
        if folder := os.environ.get("FLUXO_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"people-{name}-{size['width']}.png"), full_page=True)
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
    assert serious_axe_findings(page) == []


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).first.click()


def test_from_the_invitation_to_a_second_factor(boss, mailbox, live_server, browser, settings):
    settings.FLUXO_PUBLIC_URL = settings.FLUXO_OIDC_ISSUER = live_server.url
    expect.set_options(timeout=60_000)
    admin, zoe = (open_page(browser, base_url=live_server.url, viewport=PHONE) for _ in range(2))
    for page in (admin, zoe):
        page.set_default_timeout(60_000)
    session = superuser().cookies["sessionid"].value
    admin.context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])
    admin.goto("/admin/core/member/add/")
    check(admin, "add")
    admin.get_by_label("Email").fill("zoe@example.com")
    press(admin, "Save")
    check(admin, "invited")

    zoe.goto(admin.inner_text("#link"))
    check(zoe, "invitation")
    zoe.get_by_label("First name").fill("Zoë")
    for field in zoe.get_by_label("New password").all():
        field.fill(NEW)
    press(zoe, "Join")
    zoe.goto("/account/second-factor")
    check(zoe, "turn-on")
    zoe.get_by_label("Code from the app").fill(code(zoe.inner_text("#key")))
    press(zoe, "Turn on")
    check(zoe, "codes")
    recovery_code = zoe.locator(".codes li").first.inner_text()
    zoe.goto("/account")
    check(zoe, "account")

    zoe.context.clear_cookies()
    zoe.goto("/")
    check(zoe, "sign-in")
    zoe.get_by_label("Username").fill("Zoe@example.com")
    zoe.get_by_label("Password").fill(NEW)
    press(zoe, "Sign in")
    zoe.get_by_label("Code").fill(recovery_code)
    press(zoe, "Sign in")
    expect(zoe.get_by_role("heading", name="Hello, Zoë")).to_be_visible()

    admin.goto(page_of("zoe@example.com"))
    check(admin, "member")
    admin.goto(f"/admin/auth/user/{User.objects.get(first_name='Zoë').pk}/change/")
    check(admin, "any-account")
    assert admin.errors == zoe.errors == []
