import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from fluxo.console.operations import page_of
from tests.forms_app.support import GROUPS, PARAMETERS, define, form_trigger, submit, visit
from tests.support.documents import LOG_STEPS
from triggers.models import Trigger

ARRANGE = "/admin/dashboard/"


@pytest.fixture
def forms(fluxo):
    """The forms a, b and c, with the ids by which the console's page names them."""
    workflows = {slug: {"parameters": PARAMETERS, "steps": LOG_STEPS} for slug in "abc"}
    fluxo.apply(groups=GROUPS, workflows=workflows, triggers={slug: form_trigger(slug) for slug in "abc"})
    return dict(Trigger.objects.values_list("slug", "pk"))


def cards(browser):
    return "".join(link[-1] for link in visit(browser, "/").links if "/forms/" in link)


def test_an_admin_orders_hides_and_embeds_forms(fluxo, forms):
    employee, manager = fluxo.member("employee", groups=["Employees"]), fluxo.member("manager", "manage")
    assert cards(employee) == "abc"
    for button, slug, order in (
        ("up", "c", "acb"),
        ("down", "a", "cab"),
        ("up", "c", "cab"),
        ("down", "b", "cab"),
    ):
        manager.post(ARRANGE, {button: forms[slug]})
        assert cards(employee) == order

    manager.post(ARRANGE, {f"display-{forms['a']}": "hidden", f"display-{forms['b']}": "form"})
    assert cards(employee) == "c" and visit(employee, "/organizations/acme/forms/a").status == 200
    visit(employee, "/").send(employee, "/organizations/acme/forms/b", Name="Ann", Amount="1")
    assert [run["workflow"] for run in fluxo.runs()] == ["b"]


@pytest.mark.once
def test_arranging_takes_the_right_to_manage(fluxo, forms):
    operator = fluxo.member("operator", "operate", groups=["Employees"])
    assert operator.get(ARRANGE).status_code == 200
    assert operator.post(ARRANGE, {"up": forms["c"]}).status_code == 403 and cards(operator) == "abc"


@pytest.mark.once
def test_empty_pages_say_what_to_do(fluxo):
    fluxo.apply()
    text = visit(fluxo.member("newcomer"), "/").text
    assert "An administrator can give you access" in text and "Submit a form, and follow it here" in text
    assert "Add a trigger of kind Form" in visit(fluxo.member("manager", "manage"), ARRANGE).text


def test_lists_are_paged_and_take_no_more_queries_as_they_grow(fluxo, clock, employee):
    define(
        fluxo, steps=[{"name": "ask", "action": "approval", "with": {"group": "Approvers", "question": "?"}}]
    )
    approver, counts = fluxo.member("approver", groups=["Approvers"]), []
    for more in (1, 25):
        for _ in range(more):
            submit(employee, Name="Ann", Amount="1")
        fluxo.work()
        with CaptureQueriesContext(connection) as queries:
            for browser, url in (
                (employee, "/"),
                (employee, "/submissions"),
                (approver, "/"),
                (approver, "/approvals"),
            ):
                browser.get(url)
        counts.append(sum("core_counter" not in query["sql"] for query in queries))
    assert counts[1] <= counts[0]
    for browser, url in ((employee, "/submissions"), (approver, "/approvals")):
        listed = {
            link for page in "12" for link in visit(browser, f"{url}?page={page}").links if f"{url}/" in link
        }
        assert len(listed) == 26


@pytest.mark.once
def test_the_consoles_panel_gives_the_url_the_fields_and_the_submitters(forms, fluxo):
    page = page_of(Trigger.objects.get(pk=forms["a"]))
    panel = fluxo.member("vic", "view").get(page).context["panel"]
    assert all(part in panel for part in ("/organizations/acme/forms/a", "Name, Amount", "Employees"))
