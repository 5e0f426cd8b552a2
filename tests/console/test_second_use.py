"""A slug that was used before, a change of mind, and what the console calls things."""

import json
import re

import pytest
from playwright.sync_api import expect

from fluxo.console.operations import page_of
from fluxo.core.models import DataType
from runs.models import Workflow
from tests.support.documents import webhook, workflow
from tests.support.forms import forms_of
from triggers.models import Trigger

pytestmark = pytest.mark.once

TIMER = {
    "kind": "timer",
    "environment": "Production",
    "schedule": {"cron": "0 9 * * *"},
    "routes": [{"workflow": "flow"}],
}


def remove(client, row):
    forms_of(client, page_of(row).replace("/change/", "/delete/")).press(client, "Remove")
    row.refresh_from_db()
    assert row.removed_at


def test_what_is_added_under_a_removed_slug_is_as_its_form_said(fluxo):
    fluxo.apply(workflows={"flow": workflow()}, triggers={"timer": TIMER | {"enabled": False}})
    boss = fluxo.member("boss", "manage")
    remove(boss, Trigger.objects.get())
    remove(boss, Workflow.objects.get())
    forms_of(boss, "/admin/runs/workflow/add/").editor.send(boss, "flow", **workflow(publish=False))
    flow = Workflow.objects.get(removed_at=None)
    assert flow.published is None and flow.draft.number is None
    forms_of(boss, page_of(flow)).press(boss, "Publish the draft")
    assert Workflow.objects.get().published.number == 2
    forms_of(boss, "/admin/triggers/trigger/add/?kind=timer").editor.send(boss, "timer", **TIMER)
    timer = Trigger.objects.get(removed_at=None)
    assert timer.enabled and timer.state.next_fire_at


def test_a_timer_names_its_zone_and_the_organizations(fluxo):
    fluxo.apply(workflows={"flow": workflow()}, triggers={"timer": TIMER | {"timezone": "Asia/Tokyo"}})
    boss = fluxo.member("boss", "manage")
    for url in ("/admin/triggers/trigger/", page_of(Trigger.objects.get())):
        text = re.sub("<[^>]+>", "", boss.get(url).text)
        assert re.search(r"09:00:00 in Asia/Tokyo, which is .{11} 0[12]:00:00 in Europe/Amsterdam", text), url


def test_defaults_and_refusals_are_in_the_consoles_words(fluxo):
    fluxo.apply(workflows={"flow": workflow()}, triggers={"hook": webhook()})
    boss = fluxo.member("boss", "manage")
    editor = forms_of(boss, "/admin/triggers/trigger/add/?kind=timer").editor
    assert editor.loaded["settings_of"]["action"]["http"]["properties"]["timeout"]["default"] == "30s"
    assert not re.search(r'"PT\d', json.dumps(editor.loaded))
    [problem] = editor.send(boss, "timer", **TIMER).json()["problems"]
    assert (
        problem["text"].startswith("Route 1, workflow: ") and "tick “Several triggers”" in problem["message"]
    )
    editor = forms_of(boss, page_of(Workflow.objects.get())).editor
    [problem] = editor.send(boss, parameters={"Data": {"type": "Any"}, "More": {"type": "Text"}}).json()[
        "problems"
    ]
    assert problem["text"].startswith("Trigger “hook”, route 1") and "`" not in problem["text"]


def test_edits_survive_a_change_of_mind_a_removal_and_a_slip(fluxo, console):
    order = {"type": "object", "properties": {"Code": {"type": "string", "pattern": "^A"}}}
    fluxo.apply(types={"Order": order}, workflows={"flow": workflow()})
    page, asked = console(), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))

    page.goto(page_of(DataType.objects.get()))
    page.get_by_text("Rules: pattern").click()
    page.get_by_label("Pattern").fill("^B")
    for shape in ("number", "string"):
        page.get_by_label("Type", exact=True).nth(1).select_option(shape)
    expect(page.get_by_label("Pattern")).to_have_value("^B")
    remove(fluxo.member("colleague", "manage"), DataType.objects.get())
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("It was removed")).to_be_visible()
    expect(page.get_by_label("Pattern")).to_have_value("^B")

    page.goto(page_of(Workflow.objects.get()) + "#Settings")
    page.get_by_label("Active").uncheck()
    expect(page.get_by_role("status").filter(has_text="applies at once: Active")).to_be_visible()
    page.get_by_label("Active").check()
    expect(page.get_by_text("applies at once: Active")).to_be_hidden()

    page.goto("/admin/core/apitoken/add/")
    page.get_by_label("Name").press_sequentially("erp")
    page.reload()
    assert asked == ["beforeunload"] * 2
    page.get_by_label("Name").fill("erp")
    page.get_by_role("button", name="Save", exact=True).dblclick()
    expect(page.locator("#token")).to_contain_text("fluxo_")
    assert len(asked) == 2
