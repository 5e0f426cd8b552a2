"""A second click, a second tab, and a colleague who was faster."""

from concurrent.futures import ThreadPoolExecutor
from copy import copy

import pytest
from django.db import connection
from django.test import Client

from fluxo.console.operations import page_of
from fluxo.core.credentials.store import open_credential
from fluxo.core.models import ApiToken, Credential, Member, Receipt
from fluxo.work import periodic
from runs.models import Workflow
from tests.support.documents import workflow
from tests.support.forms import Forms, forms_of
from tests.support.product import Product
from triggers.models import Trigger

TIMER = {
    "kind": "timer",
    "environment": "Production",
    "schedule": {"every": "1h"},
    "routes": [{"workflow": "hourly"}],
}


@pytest.fixture
def boss(fluxo):
    fluxo.simple()
    return fluxo.member("boss", "manage")


def said(response):
    return response.content.decode()


def problem_of(response):
    [problem] = response.json()["problems"]
    return problem["text"]


def at_once(client, *sends):
    """Make the requests side by side, in one session."""

    def send(how):
        own = Client()
        own.cookies = copy(client.cookies)
        try:
            return how(own)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(sends)) as threads:
        return list(threads.map(send, sends))


def test_start_now_pressed_four_times_at_once_starts_one_run(fluxo, boss):
    fluxo.apply(workflows={"hourly": workflow()}, triggers={"timer": TIMER})
    url = page_of(Trigger.objects.get(slug="timer"))
    page = forms_of(boss, url)
    responses = at_once(boss, *[lambda client: page.press(client, "Start now")] * 4)
    assert len(fluxo.runs()) == 1
    assert len({response.url for response in responses}) == 1
    forms_of(boss, url).press(boss, "Start now")
    assert len(fluxo.runs()) == 2


@pytest.mark.once
def test_reloading_the_page_with_a_new_token_makes_and_shows_no_other(boss):
    page = forms_of(boss, "/admin/core/apitoken/add/")
    assert ["is required" in said(page.press(boss, "Save")) for _ in range(2)] == [True, True]
    assert 'id="token"' in said(page.press(boss, "Save", name="erp", role="view"))
    again = page.press(boss, "Save", name="erp", role="view")
    assert again.status_code == 409 and "not done again" in said(again) and 'id="token"' not in said(again)
    assert ApiToken.objects.filter(name="erp").count() == 1


def test_the_editors_save_sent_twice_at_once_leads_to_the_same_page(boss):
    editor = forms_of(boss, "/admin/core/environment/add/").editor
    first, second = at_once(boss, *[lambda client: editor.send(client, "Test")] * 2)
    assert (
        first.json()
        == second.json()
        == {"next": first["Location"] if "Location" in first else second["Location"]}
    )


@pytest.mark.once
def test_a_form_belongs_to_the_organization_that_its_page_showed(fluxo, boss):
    other = Product(fluxo.folder, "other")
    other.simple()
    membership = Member.objects.get(user__username="boss")
    Member.objects.create(organization=other.organization, user=membership.user, role="manage")
    page = forms_of(boss, "/admin/core/apitoken/add/")
    boss.post("/admin/switch/", {"organization": "other"})
    assert '<option value="acme" selected>' in said(page.press(boss, "Save", name="erp", role="manage"))
    membership.delete()
    refused = page.press(boss, "Save", name="crm", role="manage")
    assert refused.status_code == 403 and "<dd>crm</dd>" in said(refused)
    assert ApiToken.objects.get(name__in=["erp", "crm"]).organization == fluxo.organization


@pytest.mark.once
def test_publish_is_refused_beside_a_colleagues_newer_draft(fluxo, boss):
    fluxo.apply(workflows={"flow": workflow() | {"output": {"by": "me"}, "publish": False}})
    flow = Workflow.objects.get(slug="flow")
    page, steps = (
        forms_of(boss, page_of(flow)),
        [{"name": "half", "action": "log", "with": {"message": "done"}}],
    )
    fluxo.apply(workflows={"flow": workflow() | {"steps": steps, "publish": False}})
    page.press(boss, "Publish the draft")
    assert "Someone changed this" in said(boss.get(page_of(flow)))
    assert Workflow.objects.get(pk=flow.pk).published_id == flow.published_id
    forms_of(boss, page_of(flow)).press(boss, "Publish the draft")
    assert Workflow.objects.get(pk=flow.pk).published.definition["steps"] == steps


def test_of_two_people_who_save_one_credential_at_once_one_is_refused(fluxo, boss):
    fluxo.apply(credentials={"erp": {"type": "secret", "value": "the-first-value"}})
    url = page_of(Credential.objects.get(slug="erp"))
    editors = {value: forms_of(boss, url).editor for value in ("the-value-of-ann", "the-value-of-bob")}
    sends = [lambda client, value=value: editors[value].send(client, value=value) for value in editors]
    responses = dict(zip(editors, at_once(boss, *sends), strict=True))
    assert (
        "next" in responses.pop(open_credential(Credential.objects.get(slug="erp"), "").fields.value).json()
    )
    assert ["Someone changed this" in problem_of(each) for each in responses.values()] == [True]


def test_a_stale_save_of_a_member_is_refused_and_keeps_the_edit(fluxo, boss):
    fluxo.apply(groups={"Staff": {}})
    fluxo.member("clerk", groups=["Staff"])
    member = Member.objects.get(user__username="clerk")
    page = forms_of(boss, page_of(member))
    assert forms_of(boss, page_of(member)).press(boss, "Save", groups=[]).status_code == 302
    refused = page.press(boss, "Save", role="view")
    assert "Someone changed this" in said(refused)
    assert Forms(refused).with_button("Save").values["role"] == ["view"]
    assert "Someone changed this" in said(Forms(refused).press(boss, "Save"))
    assert (Member.objects.get(pk=member.pk).role, member.groups.count()) == ("member", 0)
    member.delete()
    removed = said(page.press(boss, "Save", role="view"))
    assert "It was removed" in removed and "<dd>view</dd>" in removed


@pytest.mark.once
def test_saving_a_removed_trigger_says_so(boss):
    trigger = Trigger.objects.get()
    editor = forms_of(boss, page_of(trigger)).editor
    forms_of(boss, f"/admin/triggers/trigger/{trigger.pk}/delete/").press(boss, "Remove")
    assert "It was removed" in problem_of(editor.send(boss, name="Mine"))


@pytest.mark.once
def test_a_form_sent_after_the_session_ended_keeps_what_was_typed(boss):
    page, editor = (
        forms_of(boss, "/admin/core/apitoken/add/"),
        forms_of(boss, "/admin/core/group/add/").editor,
    )
    boss.logout()
    refused = said(page.press(boss, "Save", name="erp", role="view"))
    assert "Your session has ended" in refused and "<dd>erp</dd>" in refused
    assert "Your session has ended" in problem_of(editor.send(boss, "Staff"))


def test_receipts_are_pruned(boss, clock):
    forms_of(boss, "/admin/core/apitoken/add/").press(boss, "Save", name="erp", role="view")
    for days, left in ((13, 1), (2, 0)):
        clock.skip(days=days)
        periodic.prune.run()
        assert Receipt.objects.count() == left
