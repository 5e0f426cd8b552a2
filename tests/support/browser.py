"""A real Chromium."""

import re
import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import sync_playwright

# The first needs far less processor time, since it has no windows of its own to draw.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
SAVED = re.compile(r"(?<!Nothing) was saved\.")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium():
    if not (program := next(filter(None, map(shutil.which, _PROGRAMS)), None)):
        pytest.skip("Needs Chromium: `apt-get install chromium-headless-shell`.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


def open_page(browser, **options):
    """A page whose `errors` lists what the browser's console complained of."""
    page = browser.new_context(**options).new_page()
    page.errors = []
    page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    return page


def serious_axe_findings(page, only=None, without=None):
    """`only` lists rules, and `without` is a selector of what to leave out."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    context = {"exclude": [without] if without else []}
    options = {"resultTypes": ["violations"], "preload": False} | ({"runOnly": only} if only else {})
    violations = page.evaluate("async how => (await axe.run(...how)).violations", [context, options])
    return [
        f"{page.url} {violation['id']}: {node['html'][:200]}"
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
