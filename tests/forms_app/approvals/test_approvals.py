import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError

from fluxo.core.models import Member
from fluxo.work import periodic
from tests.forms_app.support import GROUPS, PARAMETERS, Page, define, submit, visit
from tests.support.documents import webhook, workflow
from tests.support.product import at_once
from triggers.insight.replay import replay_event
from triggers.models import Event
from triggers.pipeline import Actor


def steps(question="Pay {Amount} to {Name}?", **more):
    return [
        {"name": "review", "action": "approval", "with": {"group": "Approvers", "question": question} | more},
        {"name": "pay", "action": "log", "when": "{Steps.review.approved}", "with": {"message": "Paying"}},
    ]


def waiting(browser):
    return [link for link in visit(browser, "/approvals").links if link.startswith("/approvals/")]


def claim(fluxo, browser, **settings):
    define(fluxo, steps=steps(**settings))
    confirmation = submit(browser, Name="Ann", Amount="12.50")
    fluxo.work()
    return confirmation


def finished(fluxo):
    fluxo.work()
    [run] = fluxo.runs()
    assert run["status"] == "succeeded"
    return run["steps"][0]["output"], run["steps"][1]["status"]


@pytest.fixture
def approver(fluxo, employee):
    return fluxo.member("approver", groups=["Approvers"])


@pytest.mark.parametrize(("outcome", "paid"), [("approved", "succeeded"), ("rejected", "skipped")])
def test_the_run_waits_for_the_answer_and_the_submitter_sees_it(fluxo, employee, approver, outcome, paid):
    confirmation = claim(fluxo, employee)
    assert fluxo.runs()[0]["status"] == "waiting" and "Waiting for approval" in visit(employee, "/").text
    [url] = waiting(approver)
    assert "Pay 12.50 to Ann? From employee" in visit(approver, url).text

    for _ in range(2):  # a double click
        assert approver.post(url, {"outcome": outcome, "comment": "As agreed"}).status_code == 302
    output, status = finished(fluxo)
    assert (output["approved"], output["outcome"], status) == (outcome == "approved", outcome, paid)
    assert (output["by"], output["comment"]) == ("approver", "As agreed")
    text = visit(employee, confirmation).text
    assert f"It was {outcome}" in text and f"{outcome.title()} by approver" in text and "As agreed" in text
    assert waiting(approver) == [] and url in visit(approver, "/approvals?answered=1").links


def test_of_simultaneous_answers_the_first_counts_and_the_others_are_told(fluxo, employee):
    browsers = [fluxo.member(f"approver{n}", groups=["Approvers"]) for n in range(6)]
    claim(fluxo, employee)
    [url], outcomes = waiting(browsers[0]), ["approved", "rejected"] * 3
    answers = at_once(6, lambda n: browsers[n].post(url, {"outcome": outcomes[n]}))

    [first] = [n for n, answer in enumerate(answers) if answer.status_code == 302]
    output, _ = finished(fluxo)
    assert (output["by"], output["outcome"]) == (f"approver{first}", outcomes[first])
    assert f"approver{first} {outcomes[first]} this first" in Page(answers[first - 1]).text


def test_nobody_approves_a_batch_that_holds_their_own_submission(fluxo, employee, approver):
    parameters = PARAMETERS | {"Claims": {"type": "Any"}}
    batch = {"batch": {"size": 2, "within": "1h"}, "routes": [{"workflow": "flow", "parameter": "Claims"}]}
    define(fluxo, parameters, steps=steps("Pay {= length({Claims})} claims?"), trigger=batch)
    both = fluxo.member("both", groups=["Employees", "Approvers"])
    for browser in (both, employee):
        submit(browser, Name="Ann", Amount="1")
    fluxo.work()

    [url] = waiting(approver)
    assert "Pay 2 claims?" in visit(approver, url).text and waiting(both) == []
    assert "cannot answer your own" in Page(both.post(url, {"outcome": "approved"})).text


def test_nobody_approves_their_own_submission_even_after_a_replay(fluxo, approver):
    both = fluxo.member("both", groups=["Employees", "Approvers"])
    claim(fluxo, both)
    replay_event(Event.objects.get(), Actor.of(User.objects.get(username="approver")))
    fluxo.work()
    assert waiting(both) == [] and len(waiting(approver)) == 2
    for url in waiting(approver):
        assert "cannot answer your own" in Page(both.post(url, {"outcome": "approved"})).text
    fluxo.work()
    assert [run["status"] for run in fluxo.runs()] == ["waiting", "waiting"]


def test_a_child_asks_on_behalf_of_the_submitter_too(fluxo, approver):
    both = fluxo.member("both", groups=["Employees", "Approvers"])
    fluxo.apply(workflows={"review": workflow(*steps("Pay?"))})
    define(fluxo, steps=[{"name": "child", "action": "workflow", "with": {"workflow": "review"}}])
    confirmation = submit(both, Name="Ann", Amount="12.50")
    fluxo.work()
    [url] = waiting(approver)
    assert "cannot answer your own" in Page(both.post(url, {"outcome": "approved"})).text
    assert "Waiting for approval" in visit(both, confirmation).text
    approver.post(url, {"outcome": "rejected"})
    fluxo.work()
    assert "It was rejected" in visit(both, confirmation).text


@pytest.mark.once
def test_only_todays_members_of_the_group_may_answer(fluxo, employee, approver):
    claim(fluxo, employee)
    [url] = waiting(approver)
    Member.objects.get(user__username="approver").groups.clear()
    for browser in (approver, fluxo.member("manager", "manage")):
        assert browser.post(url, {"outcome": "approved"}).status_code == 404
    assert waiting(fluxo.member("newcomer", groups=["Approvers"])) == [url]


def test_after_the_timeout_the_run_goes_on_unapproved(fluxo, clock, employee, approver):
    confirmation = claim(fluxo, employee, timeout="2h")
    [url] = waiting(approver)
    clock.skip(hours=2)
    assert waiting(approver) == []
    assert "time to answer has passed" in Page(approver.post(url, {"outcome": "approved"})).text
    output, paid = finished(fluxo)
    assert (output["approved"], output["outcome"], output["by"], paid) == (
        False,
        "timed_out",
        None,
        "skipped",
    )
    assert "Nobody answered in time" in visit(employee, confirmation).text


def test_an_answer_in_time_counts_although_no_worker_ran_until_after_the_timeout(
    fluxo, clock, employee, approver
):
    claim(fluxo, employee, timeout="2h")
    approver.post(waiting(approver)[0], {"outcome": "approved"})
    clock.skip(hours=3)
    assert finished(fluxo)[1] == "succeeded"


def test_cancelling_the_run_withdraws_the_question(fluxo, employee, approver):
    confirmation = claim(fluxo, employee)
    [url] = waiting(approver)
    fluxo.post(f"runs/{fluxo.runs()[0]['key']}/cancel")
    assert waiting(approver) == [] and "Cancelled" in visit(employee, confirmation).text
    assert "was withdrawn" in Page(approver.post(url, {"outcome": "approved"})).text


def test_an_open_approval_outlives_the_history(fluxo, clock, employee, approver):
    confirmation = claim(fluxo, employee)
    clock.skip(days=40)
    periodic.prune.run()
    for browser, name in ((approver, "approver"), (employee, "employee")):
        browser.force_login(User.objects.get(username=name), "django.contrib.auth.backends.ModelBackend")
    approver.post(waiting(approver)[0], {"outcome": "approved"})
    assert finished(fluxo)[1] == "succeeded" and "Approved" in visit(employee, confirmation).text


def test_any_trigger_can_ask_and_its_data_is_shown(fluxo, approver):
    asking = workflow(*steps("Ship {Data.order}?"))
    fluxo.apply(groups=GROUPS, workflows={"ship": asking}, triggers={"hook": webhook("ship")})
    fluxo.call({"order": "A\0B"})
    fluxo.work()
    text = visit(approver, waiting(approver)[0]).text
    assert "Ship A␀B?" in text and '"order":' in text


@pytest.mark.once
def test_an_unknown_group_is_refused_on_saving(fluxo):
    with pytest.raises(CommandError, match='The nearest is "Approvers"'):
        define(fluxo, steps=steps(group="Aprovers"))
