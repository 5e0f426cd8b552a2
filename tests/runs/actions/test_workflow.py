"""The step that starts a child."""

import pytest
from django.core.management import CommandError

from fluxo.work import periodic
from tests.support.documents import webhook, workflow
from tests.support.steps import act, again, compute, retried, run_of, send, statuses


def start(slug="child", data="{Data}", name="start", wait=True, **keys):
    return act("workflow", name, {"workflow": slug, "parameters": {"Data": data}, "wait": wait}, **keys)


def test_children_that_end_together_each_give_their_output_once(fluxo, clock):
    output = ["{Data}", "{Event.id}", "{Event.depth}", "{Item}"]
    child = workflow(act("wait", "rest", {"for": "1h"}), output=output)
    flow = workflow(
        start(data="{Each}", for_each="{Data}", parallel=3),
        output="{= map({Steps.start.results}, {Each.output})}",
    )
    fluxo.apply(workflows={"flow": flow, "child": child}, triggers={"hook": webhook(concurrency=1)})
    fluxo.call([1, 2, 3], id="e")
    fluxo.work()
    parent, *children = fluxo.runs()
    assert [(run["status"], run["parent_run"]) for run in children] == [("waiting", parent["key"])] * 3
    assert [each["status"] for each in fluxo.get(f"runs/{parent['key']}/attempts")["results"]] == [
        "waiting"
    ] * 3
    clock.skip(hours=1)
    assert again(fluxo, parent)["output"] == [[n, "e", 2, None] for n in (1, 2, 3)]
    attempts = fluxo.get(f"runs/{parent['key']}/attempts")["results"]
    assert [(each["attempt"], each["status"]) for each in attempts] == [(1, "succeeded")] * 3


def test_a_retry_goes_on_in_the_same_child_which_is_kept_for_it(fluxo, receiver, clock):
    receiver.replies = [(200, {}), (400, {})]
    fluxo.apply(workflows={"child": workflow(send(receiver, "one"), send(receiver, "two"), output="done")})
    slow = [act("wait", "rest", {"for": "40d"})]
    run = run_of(fluxo, {}, start(), output="{Steps.start.output}", on_failure=slow)
    assert " of child failed at step two: 127.0.0.1 answered 400" in run["error"]["message"]
    clock.skip(days=40)
    fluxo.work()
    periodic.prune.run()
    assert retried(fluxo, run)["output"] == "done"
    assert [request.path for request in receiver.requests] == ["/one", "/two", "/two"]
    assert len(fluxo.runs(workflow="child")) == 1


def test_cancelling_a_parent_cancels_the_children_that_it_waits_for(fluxo):
    fluxo.apply(
        workflows={"leaf": workflow(act("wait", "rest", {"for": "1h"})), "child": workflow(start("leaf"))}
    )
    run = run_of(fluxo, {}, start("leaf", name="free", wait=False), start())
    assert statuses(fluxo.post(f"runs/{run['key']}/cancel")) == {"free": "succeeded", "start": "cancelled"}
    assert [each["status"] for each in fluxo.runs()] == ["cancelled", "waiting", "cancelled", "cancelled"]

    run = run_of(fluxo, {}, start("leaf"))
    fluxo.post(f"runs/{fluxo.runs()[-1]['key']}/cancel")
    assert again(fluxo, run)["error"]["message"].endswith("of leaf was cancelled.")


@pytest.mark.once
def test_a_child_that_cannot_start_fails_the_step_for_good(fluxo):
    run = run_of(fluxo, {}, start("flow"))
    assert len(fluxo.runs()) == 5 and {each["status"] for each in fluxo.runs()} == {"failed"}
    assert "more than 5 deep: hook → flow" in run["error"]["message"]

    strict = workflow(parameters={"Data": {"type": "Integer"}})
    fluxo.apply(workflows={"child": strict, "off": workflow(active=False)})
    run = run_of(fluxo, "x", start(on_error="continue"), start("off", name="off"))
    assert run["steps"][0]["error"].startswith("The parameters do not fit child. Data:")
    assert run["error"] == {"step": "off", "message": "The workflow off is not active.", "attempts": 1}

    for settings, said in [
        ({"workflow": "chlid"}, r'steps\[0\].with.workflow: .* The nearest is "child"'),
        ({"workflow": "child"}, "child needs its parameter Data"),
        ({"workflow": "child", "parameters": {"Date": 1}}, 'parameters.Date: .* The nearest is "Data"'),
        ({"workflow": "child", "parameters": {"Data": "x"}}, "parameters.Data: .*integer"),
    ]:
        with pytest.raises(CommandError, match=said):
            fluxo.apply(workflows={"flow": workflow(act("workflow", "start", settings))})


@pytest.mark.once
def test_a_child_of_a_draft_is_a_draft_and_reads_the_whole_call(fluxo):
    fluxo.apply(workflows={"child": workflow(output="published")})
    draft = workflow(compute("one", {}), output="{Event.parent.from}", publish=False)
    flow = workflow(start(), output="{Steps.start.output}")
    hook = webhook(use_draft=True, items="{Item.all}")
    fluxo.apply(workflows={"flow": flow, "child": draft}, triggers={"hook": hook})
    fluxo.call({"from": "the draft", "all": [1]})
    fluxo.work()
    assert fluxo.runs(workflow="flow")[0]["output"] == "the draft"


@pytest.mark.once
def test_saving_warns_of_a_key_that_the_output_of_a_child_lacks(fluxo):
    def warnings(read, output):
        flow = workflow(start(), output=f"{{Steps.start.output.{read}}}")
        fluxo.apply(workflows={"flow": flow, "child": workflow(output=output)})
        return fluxo.stderr

    declared = {"gross": "{Data}", "tax": {"rate": 21}}
    assert 'no field "gros". The nearest is "gross"' in warnings("gros", declared)
    assert 'no field "rat"' in warnings("tax.rat", declared)
    assert warnings("gross.any", declared) == warnings("any", "{Data}") == ""
