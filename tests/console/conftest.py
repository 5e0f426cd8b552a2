import pytest
from playwright.sync_api import expect

from tests.support.browser import open_page
from tests.support.everything import populate, stand_in


@pytest.fixture
def everything(fluxo, receiver, monkeypatch):
    stand_in(receiver, monkeypatch)
    populate(fluxo)
    return fluxo


@pytest.fixture
def console(fluxo, live_server, browser):
    """Opens a browser page as a new manager of the organization, and fails if the browser complained."""
    expect.set_options(timeout=60_000)
    pages = []

    def open_as(name="boss", **options):
        session = fluxo.member(name, "manage").cookies["sessionid"].value
        page = open_page(
            browser, base_url=live_server.url, viewport={"width": 1440, "height": 1000}, **options
        )
        page.context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])
        page.set_default_timeout(60_000)
        pages.append(page)
        return page

    yield open_as
    for page in pages:
        page.context.close()
        assert page.errors == []
