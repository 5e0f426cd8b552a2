import os

import pytest
from playwright.sync_api import expect

from tests.support.browser import serious_axe_findings

pytestmark = pytest.mark.once


def look(page, name):
    assert serious_axe_findings(page) == []
    for width in (390, 1440):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.locator(".fx-page").evaluate("page => page.scrollWidth <= page.clientWidth")
        if folder := os.environ.get("FLUXO_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/recipe-{name}-{width}.png", full_page=True, animations="disabled")


def test_a_recipe_is_added_with_one_old_and_one_new_credential_after_a_mistake(fluxo, console):
    fluxo.simple()
    page = console()
    page.goto("/admin/runs/workflow/")
    page.get_by_role("link", name="Add recipe").click()
    look(page, "list")
    page.get_by_role("link", name="Shopify order lines to an ERP").click()

    shopify, erp = (
        page.get_by_role("group", name="Shopify"),
        page.get_by_role("group", name="Business Central"),
    )
    shopify.get_by_label("Credential").select_option("key")
    expect(shopify.get_by_label("Secret", exact=True)).to_be_hidden()
    erp.get_by_label("Token URL").fill("not a URL")
    erp.get_by_label("Client id").fill("fluxo")
    erp.get_by_label("Client secret").fill("shown-only-once")
    page.get_by_label("URL of the company").fill(
        "https://api.businesscentral.dynamics.com/v2.0/a/companies(b)"
    )
    page.get_by_label("Customer number").fill("<b>SHOP</b>")
    page.get_by_label("Who hears of failures").fill("desk@example.com")
    page.get_by_role("button", name="Add recipe").click()
    expect(page.get_by_text("Nothing was added.")).to_be_visible()
    look(page, "form")

    erp.get_by_label("Token URL").fill("https://login.microsoftonline.com/a/oauth2/v2.0/token")
    page.get_by_role("button", name="Add recipe").dblclick()
    expect(page.get_by_role("heading", name="To take it live")).to_be_visible()
    look(page, "added")
    assert "shown-only-once" not in page.content()
    assert sorted(each["slug"] for each in fluxo.get("triggers")["results"]) == [
        "hook",
        "shopify-paid-orders",
    ]
