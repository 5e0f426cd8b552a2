import copy

import pytest
from django.contrib.sessions.models import Session
from django.core.management import CommandError
from django.test import Client

from fluxo.work import periodic
from forms_app.models import Draft, KeptFile, Submission
from tests.forms_app.support import (
    FORM,
    GROUPS,
    PARAMETERS,
    Page,
    define,
    form_trigger,
    submit,
    upload,
    visit,
)
from tests.support.documents import LOG_STEPS
from tests.support.product import at_once

CLAIM = {"Name": "Ann", "Amount": "12"}


def test_a_resend_gives_one_run_and_the_same_confirmation_even_after_a_change(fluxo, employee):
    page = visit(employee)
    first, second = (page.send(employee, **CLAIM).url for _ in range(2))
    define(fluxo, {"Other": {"type": "Text"}}, trigger={"enabled": False})
    assert first == second == page.send(employee, **CLAIM).url
    assert len(fluxo.runs()) == 1


def test_a_double_click_gives_one_run(fluxo, employee):
    page, tabs = visit(employee), [Client() for _ in range(6)]
    for tab in tabs:
        tab.cookies = copy.deepcopy(employee.cookies)
    assert len(set(at_once(6, lambda n: page.send(tabs[n], **CLAIM).url))) == 1
    assert fluxo.verdicts() == ["started"]


def test_equal_answers_on_a_form_opened_anew_are_a_new_submission_after_asking(fluxo, clock, employee):
    first = submit(employee, **CLAIM)
    asked = Page(visit(employee).send(employee, **CLAIM))
    assert "You already sent these answers" in asked.text and first in asked.links and len(fluxo.runs()) == 1
    assert first != asked.send(employee).url == asked.send(employee).url
    clock.skip(hours=2)
    assert visit(employee).send(employee, **CLAIM).status_code == 302
    assert len(fluxo.runs()) == 3


def test_the_answers_return_to_their_owner_alone_after_the_session_ended(fluxo, employee):
    define(fluxo, PARAMETERS | {"Receipt": {"type": "File"}})
    page, colleague = visit(employee), fluxo.member("colleague", groups=["Employees"])
    Session.objects.filter(pk=employee.cookies["sessionid"].value).delete()
    forged = {"fluxo.reader": page.values["fluxo.reader"][0] + "x"}
    assert page.send(employee, **CLAIM | forged).status_code == 302 and not Draft.objects.exists()
    sign_in = page.send(employee, Name="Ann", Amount="twelve", Receipt=upload()).url
    assert sign_in == f"/sign-in?next={FORM}" and "Your session had ended" in visit(employee, sign_in).text
    assert visit(colleague).values["Name"] == [""]

    assert employee.post(sign_in, {"username": "employee", "password": "password"}).url == FORM
    back = visit(employee)
    assert (back.values["Amount"], list(back.errors), fluxo.runs()) == (["twelve"], ["Amount"], [])
    back.send(employee, Amount="12")
    [parameters] = [run["parameters"] for run in fluxo.runs()]
    assert (parameters["Name"], parameters["Receipt"]["name"]) == ("Ann", "receipt.pdf")
    assert visit(employee).values["Name"] == [""]


@pytest.mark.once
def test_the_answers_stay_after_signing_in_again_in_another_tab(fluxo, employee):
    strict = Client(enforce_csrf_checks=True)
    strict.cookies = employee.cookies
    page = visit(strict)
    strict.cookies["csrftoken"] = "a" * 32
    back = Page(page.send(strict, **CLAIM))
    assert "Nothing was sent" in back.text and fluxo.runs() == []
    back.send(strict)
    assert fluxo.runs()[0]["parameters"] == {"Name": "Ann", "Amount": 12}


@pytest.mark.once
def test_other_answers_on_a_form_that_was_sent_are_neither_lost_nor_sent_unasked(fluxo, employee):
    page = visit(employee)
    page.send(employee, **CLAIM)
    back = Page(page.send(employee, Name="Ann", Amount="13"))
    assert "You already sent this form" in back.text and len(fluxo.runs()) == 1
    back.send(employee)
    assert [run["parameters"]["Amount"] for run in fluxo.runs()] == [12, 13]


def test_a_form_published_again_is_refused_and_reopens_with_all_that_was_typed(fluxo, employee):
    kept = {
        "Name": {"type": "Text"},
        "Urgent": {"type": "Boolean", "default": True},
        "Receipt": {"type": "File"},
    }
    define(fluxo, kept | {"Amount": {"type": "Number"}, "Gone": {"type": "Text"}})
    page = visit(employee)
    define(
        fluxo,
        kept | {"Amount": {"type": "Number", "maximum": 10}, "New": {"type": "Boolean", "default": True}},
    )

    back = Page(page.send(employee, **CLAIM, Gone="a long story", Urgent=None, Receipt=upload()))
    assert "This form changed" in back.text and "no place for now Gone a long story" in back.text
    assert (fluxo.runs(), back.errors, back.values["Amount"]) == ([], {"Amount": "Enter 10 or less."}, ["12"])
    back.send(employee, Amount="9")
    [parameters] = [run["parameters"] for run in fluxo.runs()]
    assert parameters.pop("Receipt")["name"] == "receipt.pdf"
    assert parameters == {"Name": "Ann", "Urgent": False, "Amount": 9, "New": True}


@pytest.mark.once
@pytest.mark.parametrize(("use_draft", "publish", "refused"), [(0, 1, 1), (1, 0, 1), (0, 0, 0)])
def test_only_a_change_to_the_version_in_use_refuses_a_submit(fluxo, employee, use_draft, publish, refused):
    trigger = {"use_draft": bool(use_draft)}
    define(fluxo, trigger=trigger)
    page = visit(employee)
    define(fluxo, steps=[LOG_STEPS[0] | {"name": "other"}], publish=bool(publish), trigger=trigger)
    assert ("This form changed" in Page(page.send(employee, **CLAIM)).text) == bool(refused)
    assert len(fluxo.runs()) == 1 - refused


@pytest.mark.once
@pytest.mark.parametrize(
    ("change", "why"), [({"trigger": {"enabled": False}}, "disabled"), ({"active": False}, "not active")]
)
def test_a_closed_form_says_why_and_keeps_what_was_typed(fluxo, employee, change, why):
    page = visit(employee)
    define(fluxo, **change)
    back = Page(page.send(employee, **CLAIM))
    assert why in visit(employee).text and why in back.text
    assert fluxo.runs() == [] and FORM not in visit(employee, "/").links
    define(fluxo, trigger={"enabled": True})
    back.send(employee)
    assert fluxo.runs()[0]["parameters"] == {"Name": "Ann", "Amount": 12}


def test_a_submit_that_fails_is_on_record_and_can_be_sent_again(fluxo, employee):
    define(fluxo, trigger={"condition": "{Item.Name} * 2 > 1"})
    back = Page(visit(employee).send(employee, **CLAIM))
    assert "could not be started" in back.text and "Item.Name" not in back.text
    define(fluxo)
    back.send(employee)
    assert fluxo.verdicts() == ["error", "started"]
    assert visit(employee, "/submissions").text.count("Ann · 12") == 1


@pytest.mark.once
def test_the_state_follows_the_policy_and_the_run(fluxo, clock, employee):
    policy = {
        "condition": "{Item.Amount} > 1",
        "subject": "{Event.meta.submitter.username}",
        "frequency": "once",
    }
    define(fluxo, trigger=policy | {"delay": "1m"})
    small, held, again = (submit(employee, Name="Ann", Amount=amount) for amount in "123")
    assert "these answers do not start anything" in visit(employee, small).text
    assert "as often as it may be" in visit(employee, again).text
    assert "Scheduled" in visit(employee, held).text
    clock.skip(minutes=1)
    fluxo.work()
    assert "Done" in visit(employee, held).text and fluxo.runs()[0]["started_by"] == "employee"


@pytest.mark.once
def test_routes_choose_by_the_answers_and_what_they_fill_in_is_not_asked(fluxo, employee):
    flow = {"parameters": PARAMETERS | {"Desk": {"type": "Text"}}, "steps": LOG_STEPS}
    routes = [
        {"filter": "{Item.Amount} > 100", "workflow": "flow", "parameters": {"Desk": "large"}},
        {"workflow": "flow", "parameters": {"Desk": "small"}},
    ]
    fluxo.apply(groups=GROUPS, workflows={"flow": flow}, triggers={"claim": form_trigger(routes=routes)})
    assert "Desk" not in visit(employee).values
    submit(employee, Name="Ann", Amount="101", Desk="mine")
    assert fluxo.runs()[0]["parameters"]["Desk"] == "large"


@pytest.mark.once
@pytest.mark.parametrize(
    ("fields", "trigger", "message"),
    [
        (["Name"], {}, "needs its parameter Amount, and the form has no field for it"),
        (["Name", "Amount", "Name"], {}, "lists Name twice"),
        (["Name", "Amount", "Mail"], {}, "no field can hold a value of type Email"),
        (["Name", {"parameter": "Amount", "widget": "radio"}], {}, "shows Amount as radio"),
        (["Name", "Amount", {"parameter": "Scan", "max_size": "1GB"}], {}, "past the limit of 50MB"),
        ([], {"with": {"submitters": {"groups": ["Employes"]}}}, 'The nearest is "Employees"'),
    ],
)
def test_a_form_that_cannot_work_is_refused_on_saving(fluxo, employee, fields, trigger, message):
    more = {"Mail": {"type": "Email", "optional": True}, "Scan": {"type": "File", "optional": True}}
    with pytest.raises(CommandError, match=message):
        define(fluxo, PARAMETERS | more, form={"fields": fields}, trigger=trigger)


def test_submissions_and_kept_files_are_pruned(fluxo, clock, employee):
    define(fluxo, PARAMETERS | {"Receipt": {"type": "File"}})
    Page(visit(employee).send(employee, Receipt=upload())).send(employee, **CLAIM)
    visit(employee).send(Client(), **CLAIM)
    fluxo.work()
    for days, left in ((0, (1, 1, 1)), (2, (0, 0, 1)), (30, (0, 0, 0))):
        clock.skip(days=days)
        periodic.prune.run()
        assert (KeptFile.objects.count(), Draft.objects.count(), Submission.objects.count()) == left
