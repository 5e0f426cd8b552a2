import pytest
from django.core.management import CommandError

from tests.forms_app.support import GROUPS, Page, form_trigger, submit, upload, visit
from tests.support.documents import LOG_STEPS


def define(fluxo, **contact):
    parameters = {"Customer": {"type": "Text", "optional": True}, "Photo": {"type": "File", "optional": True}}
    settings = {
        "submitters": {"groups": ["Employees"]},
        "contact": {"channel": "shop", "field": "Customer"} | contact,
    }
    rule = {
        "kind": "form_submitted",
        "environment": "Production",
        "with": {"channel": "shop", "form": "claim"},
        "routes": [{"steps": LOG_STEPS}],
    }
    fluxo.apply(
        groups=GROUPS,
        environments={"Test": {}},
        channels={"shop": {"environment": "Production"}, "sandbox": {"environment": "Test"}},
        workflows={"flow": {"parameters": parameters, "steps": LOG_STEPS}},
        triggers={"claim": form_trigger(**{"with": settings}), "thank": rule},
    )


def test_a_form_that_names_a_contact_fires_its_rules_once(fluxo, employee):
    define(fluxo)
    page = visit(employee)
    for _ in range(2):
        page.send(employee, Customer="C42", Photo=upload())
    submit(employee, Customer="")
    fluxo.work()

    [event] = fluxo.events(trigger="thank")
    assert (event["subject"], event["verdict"], event["item"]["form"]) == ("C42", "started", "claim")
    photo = event["item"]["answers"]["Photo"]
    assert (photo["name"], photo["content_base64"]) == ("receipt.pdf", None)
    assert fluxo.verdicts(trigger="claim") == ["started", "started"]


@pytest.mark.once
def test_an_id_that_no_contact_can_have_is_an_error_beside_its_field(fluxo, employee):
    define(fluxo)
    assert (
        "longer than the limit"
        in Page(visit(employee).send(employee, Customer="C" * 1000)).errors["Customer"]
    )
    assert fluxo.runs() == []


@pytest.mark.once
@pytest.mark.parametrize(
    ("contact", "message"),
    [
        ({"channel": "sandbox"}, "is in Test, not Production"),
        ({"field": "Photo"}, 'choice field "Photo"'),
    ],
)
def test_the_contacts_channel_and_field_are_checked_on_saving(fluxo, contact, message):
    with pytest.raises(CommandError, match=message):
        define(fluxo, **contact)
