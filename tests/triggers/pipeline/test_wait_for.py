"""The step that waits for an event."""

import pytest
from django.core.management import CommandError

from runs import inbox
from runs.models import Signal, Subscription
from tests.support.documents import LOG_STEPS, webhook, workflow
from tests.support.product import at_once
from tests.support.steps import act


def wait_for(name="paid", keys=(), **settings):
    return act("wait_for", name, {"trigger": "payments", "subject": "{Data.order}", **settings}, **dict(keys))


def apply(fluxo, *steps, output="{Steps.paid.item.n}", **payments):
    payments = webhook(**{"subject": "{Item.order}", "routes": []} | payments)
    fluxo.apply(
        workflows={"flow": workflow(*steps, output=output)},
        triggers={"hook": webhook(), "payments": payments},
    )


def pay(fluxo, order, n, **how):
    fluxo.call({"order": order, "n": n}, "payments", **how)


def outputs(fluxo):
    fluxo.work()
    return [run["output"] if run["finished_at"] else run["status"] for run in fluxo.runs(workflow="flow")]


def test_one_event_resumes_every_run_that_waits_for_it_and_no_other(fluxo, monkeypatch):
    monkeypatch.setattr(inbox, "_AT_ONCE", 2)
    apply(fluxo, wait_for())
    pay(fluxo, "A", "too early")
    for order in "AAAB":
        fluxo.call({"order": order})
    assert outputs(fluxo) == ["waiting"] * 4
    fluxo.simple()  # their version still waits
    pay(fluxo, "A", 1)
    assert outputs(fluxo) == [1, 1, 1, "waiting"]
    assert fluxo.verdicts(trigger="payments") == ["no_route"] * 2
    assert (Signal.objects.count(), Subscription.objects.count()) == (0, 1)


def test_events_that_came_before_the_step_are_taken_in_order_and_once(fluxo):
    rounds = {"repeat": {"until": "{Steps.paid.item.n} == 4", "collect": ["{Steps.paid.item.n}"]}}
    limited = {"frequency": {"times": 2}, "debounce": "1h", "routes": [{"steps": LOG_STEPS}]}
    apply(fluxo, wait_for(keys=rounds), output="{Steps.paid.collected}", condition="{Item.n} > 0", **limited)
    fluxo.call({"order": "A"})
    for n in (1, 1, 0, 2):
        pay(fluxo, "A", n, id=str(n))
    assert outputs(fluxo) == ["waiting"]
    apply(fluxo, wait_for(), condition="{Item.n} > 0", frequency="once", routes=limited["routes"])
    for n in (-1, 4):
        pay(fluxo, "A", n)
    assert fluxo.verdicts(trigger="payments") == [
        "debounced",
        "duplicate",
        "filtered",
        "held",
        "limited",
        "limited",
    ]
    assert outputs(fluxo) == [[1, 2, 4]]


def test_a_timeout_is_no_failure_and_an_event_counts_by_when_it_came(fluxo, clock):
    apply(fluxo, wait_for(timeout="{Data.patience}"), output="{Steps.paid.arrived}")
    for order in "AB":
        fluxo.call({"order": order, "patience": "3d"})
    fluxo.work()
    clock.skip(days=2)
    pay(fluxo, "A", 1)
    clock.skip(days=2)
    pay(fluxo, "B", 1)
    assert outputs(fluxo) == [True, False]
    assert not Subscription.objects.exists()


def test_an_event_that_races_its_wait_is_never_missed(fluxo):
    apply(fluxo, wait_for())

    def order_and_pay(thread):
        for n in range(5):
            fluxo.call({"order": f"{thread}-{n}"})
            pay(fluxo, f"{thread}-{n}", 1)

    with fluxo.worker() as worker:
        at_once(
            4,
            lambda thread: order_and_pay(thread) if thread else worker.until(lambda: len(fluxo.runs()) == 15),
        )
    assert outputs(fluxo) == [1] * 15


@pytest.mark.once
def test_saving_checks_the_trigger_and_its_subject_from_both_sides(fluxo):
    with pytest.raises(CommandError, match=r'steps\[0\].with.trigger: .* The nearest is "payments"'):
        apply(fluxo, wait_for(trigger="paymnets"))
    with pytest.raises(CommandError, match='"payments" needs a `subject`'):
        apply(fluxo, wait_for(), subject=None)
    apply(fluxo, wait_for())
    with pytest.raises(CommandError, match="The workflow flow waits for"):
        fluxo.apply(triggers={"payments": webhook(routes=[])})
    fluxo.call({})
    fluxo.work()
    assert fluxo.runs()[0]["error"]["message"] == "The subject {Data.order} came out empty."


def test_a_replayed_order_sees_its_payment_only_if_that_is_replayed_after_it(fluxo):
    apply(fluxo, wait_for())
    fluxo.call({"order": "A"})
    pay(fluxo, "A", 1)
    order, payment = fluxo.events()
    fluxo.post(f"events/{order['key']}/replay")
    assert outputs(fluxo) == [1, "waiting"]
    fluxo.post(f"events/{payment['key']}/replay")
    assert outputs(fluxo) == [1, 1]
