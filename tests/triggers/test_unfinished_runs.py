"""Definitions that change under runs that have not finished."""

from tests.support.documents import document, webhook, workflow
from tests.support.steps import act

NEEDED = "2 unfinished runs of flow (version 1) may still need this as it was, at step"
TRIGGERS = {"hook": webhook(), "payments": webhook(subject="{Item}", routes=[])}
PAID = act("wait_for", "paid", {"trigger": "payments", "subject": "{Data}"})


def shop(name="Qty", **more):
    child = workflow(parameters={name: {"type": "Integer", "default": 1}, **more})
    given = dict.fromkeys([name, *more], "{Data}")
    invoice = act("workflow", "invoice", {"workflow": "child", "parameters": given})
    return {"workflows": {"flow": workflow(PAID, invoice), "child": child}, "triggers": TRIGGERS}


def two_wait(fluxo):
    fluxo.apply(**shop())
    fluxo.call(5, id="five")
    fluxo.call(6)
    fluxo.work()


def test_a_parameter_that_is_renamed_under_a_parent_is_warned_of_and_fails_its_step(fluxo):
    two_wait(fluxo)
    fluxo.apply("--dry-run", **shop(Note={"type": "Any"}))
    assert f"workflows.child: {NEEDED} invoice. child needs its parameter Note." in fluxo.stderr
    fluxo.apply("--dry-run", **shop(Note={"type": "Any", "optional": True}))
    assert fluxo.stderr == ""
    fluxo.apply(**shop("Quantity"))
    assert f'{NEEDED} invoice. The workflow child has no parameter "Qty".' in fluxo.stderr

    fluxo.call(5, "payments")
    fluxo.work()
    error = fluxo.runs()[0]["error"]
    assert error["step"] == "invoice" and 'child has no parameter "Qty"' in error["message"]
    assert fluxo.runs(workflow="child") == []


def test_pruning_what_runs_need_is_warned_of_and_a_wait_in_vain_is_shown(fluxo):
    two_wait(fluxo)
    browser = fluxo.member("vic", "view")
    bare = document(workflows={"flow": workflow()}, triggers={"hook": webhook()})
    for dry_run in ("true", "false"):
        assert "for ever" not in browser.get("/admin/").text
        warnings = fluxo.post("apply", bare, prune="true", dry_run=dry_run)["warnings"]
        assert {each["path"]: each["message"] for each in warnings} == {
            "triggers.payments": f'{NEEDED} paid. There is no trigger "payments".',
            "workflows.child": f'{NEEDED} invoice. There is no workflow "child".',
        }
    assert "2 runs will wait for ever, since the trigger payments was removed" in browser.get("/admin/").text
    summary = fluxo.get("explain", event="five")["summary"]
    assert "waits at step paid for ever, since the trigger payments was removed" in summary

    fluxo.apply(**shop())
    assert "for ever" not in browser.get("/admin/").text + fluxo.get("explain", event="five")["summary"]
    fluxo.call(5, "payments")
    fluxo.work()
    assert fluxo.runs()[0]["status"] == "succeeded"


def test_a_run_that_waits_for_something_else_does_not_wait_in_vain(fluxo):
    other = act("wait_for", "other", {"trigger": "hook", "subject": "none"})
    hook = webhook(subject="{Item}")
    fluxo.apply(workflows={"flow": workflow(other, PAID)}, triggers=TRIGGERS | {"hook": hook})
    fluxo.call(5, id="five")
    fluxo.work()
    fluxo.apply("--prune", workflows={"flow": workflow()}, triggers={"hook": hook})
    assert fluxo.get("explain", event="five")["summary"].endswith("waits at step other.")
    assert "for ever" not in fluxo.member("vic", "view").get("/admin/").text


def test_held_runs_and_a_removed_environment_are_warned_of(fluxo):
    fluxo.simple(delay="1h")
    fluxo.call(5)
    hook = webhook(delay="1h", routes=[{"workflow": "flow", "parameter": "Order"}])
    fluxo.apply(workflows={"flow": workflow(parameters={"Order": {"type": "Any"}})}, triggers={"hook": hook})
    assert (
        "1 held run got parameters before this change: a value for Data would be dropped; one without Order"
        in fluxo.stderr
    )

    two_wait(fluxo)
    warnings = fluxo.post("apply", document() | {"environments": {}}, prune="true", dry_run="true")[
        "warnings"
    ]
    assert "2 unfinished runs in it would go on without its variables." in [
        each["message"] for each in warnings
    ]
