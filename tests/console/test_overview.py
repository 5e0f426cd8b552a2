"""The overview's plots and failed runs, and the Changes page."""

import pytest
from django.utils.html import strip_tags

from fluxo.console import paging
from fluxo.core.models import ApiToken
from fluxo.work import periodic
from tests.support.documents import webhook, workflow
from tests.support.forms import forms_of
from tests.support.product import Product
from tests.support.steps import act, send
from triggers.console import insight
from triggers.models import Trigger


def figures(client, **query):
    return [plot.figure for plot in client.get("/admin/", query).context["plots"].plots]


def test_failed_runs_are_grouped_and_retried_by_cause_also_those_of_a_removed_trigger(fluxo, receiver):
    fluxo.simple(send(receiver, "send", retries=0))
    receiver.default = lambda request, _: (
        request.json["status"],
        {"error": f"No order {request.json['id']}"},
    )
    for n, status in enumerate([404] * 11 + [403] * 2):
        fluxo.call({"status": status, "id": "abcdefghijklm"[n]})
    fluxo.work()
    boss = fluxo.member("boss", "manage")
    boss.post(f"/admin/triggers/trigger/{Trigger.objects.get().pk}/delete/")
    page = boss.get("/admin/")
    assert "13 failed runs" in page.text and "no failed runs" not in page.text
    [missing, forbidden] = page.context["causes"]
    assert (missing.count, forbidden.count) == (11, 2) and "403" in forbidden.message
    assert len(boss.get(f"/admin/failed/{forbidden.key}/").context["runs"]) == 2

    form = forms_of(boss, "/admin/").with_button("Retry 11")
    values = {name: form.values[name] for name in ("workflow", "cause", "until")}
    other = Product(fluxo.folder, "other")
    other.simple()
    other.member("stranger", "manage").post(form.url, values)
    assert fluxo.member("viewer", "view").post(form.url, values).status_code == 403
    assert len(fluxo.runs(status="failed")) == 13
    receiver.default = 200, {}
    form.send(boss)
    fluxo.work()
    assert len(fluxo.runs(status="succeeded")) == 11
    assert [cause.count for cause in boss.get("/admin/").context["causes"]] == [2]


def test_the_plots_count_each_run_once_and_keep_a_failure_that_was_retried(fluxo, clock):
    clock.set("2027-01-04T10:59:30Z")
    flows = {"flow": workflow(), "bad": workflow(act("fail", "stop", {"message": "No"}))}
    hooks = {"hook": webhook(), "bad": webhook("bad"), "later": webhook(delay="1d")}
    flows["flow"]["several_triggers"] = True
    fluxo.apply(workflows=flows, triggers=hooks)
    boss = fluxo.member("boss", "manage")
    for slug in ("hook", "hook", "bad", "later", "later", "later"):
        fluxo.call({}, slug)
    fluxo.work()
    assert figures(boss) == [3, 1, 3]  # before any of it was counted
    for minutes in (2, 2, -90, 90, 180):  # the clock is set back once
        clock.skip(minutes=minutes)
        for _ in range(3):
            periodic.sweep.run()
    fluxo.post(f"runs/{fluxo.runs(status='failed')[0]['key']}/retry")
    assert figures(boss) == figures(boss, per="day") == [3, 1, 4]
    started = boss.get("/admin/").context["plots"].plots[0]
    assert started.words == "Runs started: highest on Mon 04 Jan 11:00, with 3"


@pytest.mark.once
def test_changes_show_who_changed_which_value_but_no_secret(fluxo):
    fluxo.simple(delay="5m")
    fluxo.apply(credentials={"key": {"type": "secret", "value": "a-newer-key"}})
    boss = fluxo.member("boss", "manage")
    hook = forms_of(boss, f"/admin/triggers/trigger/{Trigger.objects.get().pk}/change/").editor
    hook.send(boss, delay="7m")
    token = fluxo.command("token", "acme", "--name", "erp", "--role", "view").strip()

    def listed(client=boss, **filters):
        page = client.get("/admin/core/change/", filters)
        assert "a-newer-key" not in page.text and token not in page.text
        return [(row.section, row.summary) for row in page.context["cl"].result_list], strip_tags(page.text)

    rows, text = listed(actor="boss", hours="1")
    assert rows == [("triggers", "changed delay")] and "delay: 5m → 7m" in text
    assert listed(section="credentials")[0] == [
        ("credentials", "changed its secret"),
        ("credentials", "created"),
    ]
    rows, text = listed(section="tokens")
    assert rows == [("tokens", "added")] and "API token erp" in text and "→ view" in text
    forms_of(boss, f"/admin/core/apitoken/{ApiToken.objects.get().pk}/change/").press(boss, "Revoke")
    assert listed(section="tokens", actor="boss")[0] == [("tokens", "revoked")]
    viewer = fluxo.member("viewer", "operate")
    member = fluxo.organization.members.get(role="operate")
    forms_of(boss, f"/admin/core/member/{member.pk}/change/").press(boss, "Save", role="view")
    assert "role: operate → view" in listed(section="members")[1]
    assert listed(viewer, section="tokens")[0] == []


def test_a_search_that_runs_out_of_time_says_how_far_it_came_and_goes_on_from_there(fluxo, monkeypatch):
    fluxo.simple(items="{Item.all}")
    fluxo.call({"all": [{"name": "needle"}]})
    fluxo.simple()
    fluxo.call({}, id="A-1")
    fluxo.simple(items="{Item.all}")
    fluxo.call({"all": [{"n": n} for n in range(60)]})
    boss, url = fluxo.member("boss", "view"), "/admin/triggers/event/"
    first = boss.get(url).context["cl"]
    second = boss.get(url + first.next_url).context["cl"]
    assert [str(row.key) for row in first.result_list + second.result_list] == [
        e["key"] for e in fluxo.events()
    ][::-1]
    assert "999999" not in strip_tags(boss.get(url).text)
    assert (len(first.result_list), second.next_before) == (50, None)

    monkeypatch.setattr(paging, "SECONDS", 0)
    monkeypatch.setattr(paging, "FIRST_STRETCH", 20)
    page = boss.get(url, {"q": "needle"})
    assert "Nothing matches so far" in page.text and "Look further back" in page.text
    further = boss.get(url + page.context["cl"].next_url).context["cl"]
    assert [row.item for row in further.result_list] == [{"name": "needle"}] and not further.stopped_early
    assert [row.event_id for row in boss.get(url, {"q": "A-1"}).context["cl"].result_list] == ["A-1"]
    monkeypatch.setattr(insight, "_SEARCHED_AT_FIRST", 2)
    assert "none of the newest 2 holds" in boss.get("/admin/explain/?text=needle").text
    assert "Only text matches" in boss.get("/admin/explain/?text=needle&further=1").text
    assert boss.get(url, {"before": "nonsense"}).status_code == 302
