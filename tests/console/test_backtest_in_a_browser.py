import pytest
from playwright.sync_api import expect

from runs.models import Workflow
from tests.support.documents import workflow
from triggers.console import workflows


@pytest.mark.once
def test_a_draft_is_backtested_beside_publish(fluxo, console, monkeypatch):
    monkeypatch.setattr(workflows, "_SECONDS_PER_REQUEST", 0)
    fluxo.simple()
    for n in range(3):
        fluxo.call({"n": f"<b>{n}</b>"})
    fluxo.work()
    note = {"name": "note", "action": "log", "with": {"message": "{Data.n}"}}
    fluxo.apply(workflows={"flow": workflow(note, publish=False)})
    address = f"/admin/runs/workflow/{Workflow.objects.get().pk}/change/"
    page = console()
    page.goto(address)
    page.get_by_role("button", name="Backtest the draft").click()
    report = page.locator("#backtest-report")
    expect(report).to_contain_text("Of 3 runs, 3 would have had another result at `note`.")
    expect(report).to_contain_text("<b>2</b>")
