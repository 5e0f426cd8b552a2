from fluxo.work import periodic
from tests.support.documents import webhook, workflow


def test_pruning_removes_old_history_and_keeps_what_the_guarantees_need(fluxo, clock):
    wait = {"name": "rest", "action": "wait", "with": {"for": "60d"}}
    fluxo.apply(
        workflows={"flow": workflow(several_triggers=True), "slow": workflow(wait)},
        triggers={
            "hook": webhook(),
            "once": webhook(frequency="once"),
            "later": webhook(delay="60d"),
            "slow": webhook("slow"),
        },
    )
    for slug in ("hook", "once", "later", "slow"):
        fluxo.call({}, slug, id="first")
    fluxo.work()
    clock.skip(days=31)
    periodic.prune.run()

    assert [event["trigger"] for event in fluxo.events()] == ["later", "slow"]
    assert [each["trigger"] for each in fluxo.trigger_runs()] == ["later", "slow"]
    assert [run["workflow"] for run in fluxo.runs()] == ["slow"]
    assert fluxo.call({}, id="first").json()["duplicate_of"]
    assert "at most once" in fluxo.call({}, "once", id="second").json()["reason"]

    clock.skip(days=60)
    fluxo.work()
    assert [run["status"] for run in fluxo.runs()] == ["succeeded", "succeeded"]
    periodic.prune.run()
    assert fluxo.call({}, id="first").json()["duplicate_of"] is None
