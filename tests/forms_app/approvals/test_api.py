import pytest
from django.contrib.auth.models import User

from fluxo.core.models import ApiToken
from tests.forms_app.approvals.test_approvals import claim, finished
from tests.forms_app.support import define, submit
from tests.support.product import Product


def test_a_member_who_may_answer_does_so_through_the_api(fluxo, employee):
    both = fluxo.member("both", groups=["Employees", "Approvers"])
    for name in ("bob", "cy", "left"):
        fluxo.member(name, groups=["Approvers"])
    User.objects.filter(username="left").update(is_active=False)
    claim(fluxo, both)
    [asked] = fluxo.get("approvals")["results"]
    expected = {
        "workflow": "flow",
        "group": "Approvers",
        "question": "Pay 12.50 to Ann?",
        "submitter": "both",
    }
    assert asked == asked | expected | {"run": fluxo.runs()[0]["key"], "outcome": "open", "by": None}
    route, answer = f"approvals/{asked['key']}/answer", {"approved": True, "comment": "Fine", "by": "bob"}

    for by, status in {"employee": 400, "left": 400, "nobody": 400, "both": 409}.items():
        assert fluxo.api("POST", route, answer | {"by": by}).status_code == status
    assert fluxo.api("POST", route, {"by": "bob"}).json()["errors"][0]["path"] == "approved"
    for _ in range(2):
        answered = fluxo.post(route, answer)
        assert (answered["outcome"], answered["by"], answered["comment"]) == ("approved", "bob", "Fine")
    late = fluxo.api("POST", route, {"approved": False, "by": "cy"})
    assert late.status_code == 409 and "bob approved this first" in late.json()["errors"][0]["message"]
    output, paid = finished(fluxo)
    assert (output["by"], output["comment"], paid) == ("bob", "Fine", "succeeded")
    assert fluxo.get(f"approvals/{asked['key']}") == answered


def test_the_list_is_newest_first_in_pages_and_knows_of_a_deadline_before_a_worker(fluxo, clock, employee):
    claim(fluxo, employee, timeout="2h")
    clock.skip(hours=1)
    for _ in range(3):
        submit(employee, Name="Cy", Amount="1")
    fluxo.work()
    clock.skip(hours=1)
    first = fluxo.get("approvals", limit=2)
    second = fluxo.get("approvals", limit=2, before=first["next"].partition("before=")[2][:36])
    found = first["results"] + second["results"]
    assert [each["outcome"] for each in found] == ["open"] * 3 + ["timed_out"] and second["next"] is None
    assert fluxo.get("approvals", outcome="open", group="Approvers")["results"] == found[:3]
    assert fluxo.get("approvals", outcome="timed_out")["results"] == found[3:]
    assert fluxo.get("approvals", run=found[1]["run"])["results"] == [found[1]]


@pytest.mark.once
def test_it_takes_a_managing_token_of_the_same_organization(fluxo, employee, tmp_path):
    fluxo.member("bob", groups=["Approvers"])
    claim(fluxo, employee)
    route, answer = (
        f"approvals/{fluxo.get('approvals')['results'][0]['key']}/answer",
        {"approved": True, "by": "bob"},
    )
    operator = ApiToken(organization=fluxo.organization, name="operator", role="operate").issue()
    assert fluxo.api("GET", "approvals", token=operator).status_code == 403
    assert fluxo.api("POST", route, answer, token=operator).status_code == 403
    define(other := Product(tmp_path, "other"))
    assert other.get("approvals")["results"] == [] and other.api("POST", route, answer).status_code == 404
