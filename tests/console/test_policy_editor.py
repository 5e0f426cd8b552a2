import pytest
from playwright.sync_api import expect

from tests.console.test_in_a_browser import exported, save
from tests.support.browser import serious_axe_findings
from triggers.models import Trigger


@pytest.mark.once
def test_an_admin_sets_a_batch_and_a_throttle_and_sees_what_would_differ(fluxo, console):
    fluxo.simple()
    fluxo.call(1), fluxo.call(2)
    page = console()
    page.goto(f"/admin/triggers/trigger/{Trigger.objects.get().pk}/change/")
    page.get_by_role("tab", name="Policy").click()
    throttle = page.get_by_role("group", name="Throttle")
    throttle.get_by_role("textbox", name="Times").fill("2")
    throttle.get_by_role("textbox", name="Per").fill("1m")
    page.get_by_label("Batch", exact=True).select_option("within")
    page.get_by_role("textbox", name="Within", exact=True).fill("5m")
    page.get_by_label("Batch", exact=True).select_option("schedule")
    page.get_by_role("textbox", name="Size", exact=True).fill("50")
    page.get_by_role("textbox", name="Cron", exact=True).fill("0 9 * * *")
    assert serious_axe_findings(page) == []
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Of 2 events, 2 would be batched differently.")).to_be_visible()
    save(page, "Save the change")

    saved = exported(fluxo, "triggers")["hook"]
    assert saved["throttle"] == {"times": 2, "per": "1m"}
    assert saved["batch"] == {"size": 50, "schedule": {"cron": "0 9 * * *"}}
