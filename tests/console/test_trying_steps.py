"""The editor's help with past data: values, results and Try this step."""

import html

import pytest

from tests.support.documents import webhook, workflow
from tests.support.product import Product
from tests.support.steps import act, block, compute, run_of, send

MASK = "********"


class Editor:
    def __init__(self, fluxo, role="manage", home="/admin/runs/workflow/", slug="flow"):
        self.client, self.home, self.slug = fluxo.member(f"{fluxo.org}-{role}", role), home, slug

    def post(self, action, definition, *path, **more):
        body = {"slug": self.slug, "definition": definition, "path": path, **more}
        return self.client.post(f"{self.home}{action}/", body, content_type="application/json")

    def help(self, definition, source, *path, **more):
        return self.post(
            "assist", definition, *path, **{"source": source, "is_template": True, **more}
        ).json()

    def tried(self, definition, *path, **more):
        response = self.post("try", definition, *path, **more).json()
        return response | {"html": html.unescape(response.get("html", ""))}


def test_a_field_gets_the_values_of_the_last_run_as_they_are_at_its_place(fluxo):
    loop = block(
        "lines",
        compute("price", {"n": "{= {Line.qty} * 2}"}),
        compute("end", {"n": 0}),
        for_each="{Data.lines}",
    ) | {"as": "Line"}
    flow = workflow(loop, act("fail", "stop", {"message": "no"}), on_failure=[compute("tell", {"n": 1})])
    run = run_of(fluxo, {"lines": [{"qty": 3}, {"qty": 50}]}, *flow["steps"])
    editor, inside = Editor(fluxo), ("steps", 0, "steps", 1, "with", "n")

    found = editor.help(flow, "{Line.qty} costs {Steps.price.n} at {Loop.index}", *inside)
    assert found["result"]["text"] == "3 costs 6 at 0" and "upper(text)" in found["functions"]
    assert (found["values"]["{Steps.price.n}"], found["values"]["{Item.lines}"]) == ("6", "2 elements")
    assert "{Line.qty}" in found["fields"] and "{Steps.end.n}" not in found["fields"]

    second = {"sample": f"run:{run['key']}:1"}
    found = editor.help(flow, "{Line.qty} costs {Steps.price.n} at {Loop.index}", *inside, **second)
    assert found["result"]["text"] == "50 costs 100 at 1"
    assert '"n": 100' in editor.tried(flow, "steps", 0, "steps", 0, **second)["html"]

    found = editor.help(flow, "{= map({Steps.lines.results}, {Each.price.n})}", "steps", 1, "with", "message")
    assert found["result"]["text"] == "[6,100]" and "{Line}" not in found["fields"]
    assert editor.help(flow, "{Run.error.step}", "on_failure", 0, "with", "n")["result"]["text"] == "stop"
    condition = editor.help(flow, "{Line.qty} > 5", "steps", 0, "when", is_template=False)["result"]["text"]
    assert condition.startswith("false: {Line.qty} was 3")
    assert editor.help(flow, "{= 1 / 0}", *inside)["result"]["tone"] == "bad"


@pytest.mark.once
def test_an_event_that_started_nothing_serves_a_trigger_its_own_steps_and_its_workflow(fluxo):
    hook = webhook(condition="{Item.total} > 100")
    fluxo.apply(workflows={"flow": workflow()}, triggers={"hook": hook})
    fluxo.call({"total": 7})
    editor = Editor(fluxo)
    assert editor.help(workflow(), "{Data.total}", "steps", 0, "with", "message")["result"]["text"] == "7"

    editor.home, editor.slug = "/admin/triggers/trigger/", "hook"
    assert editor.help(hook, "{Item.total} > 5", "condition", is_template=False)["result"]["text"] == "true"
    route = {"parameters": {"Sum": "{Item.total}"}, "steps": [act("log", "note", {"message": "Got {Sum}"})]}
    assert "Got 7" in editor.tried(hook | {"routes": [route]}, "routes", 0, "steps", 0)["html"]


def test_a_try_asks_first_sends_true_values_shows_no_secret_and_leaves_no_run(fluxo, receiver):
    fluxo.apply(
        credentials={"erp": {"type": "secret", "value": "the-erp-token"}},
        environments={"Production": {"variables": {"token": {"credential": "erp"}}}},
    )
    receiver.replies = [(200, {"session": "s3ss10n"})]
    receiver.default = lambda request, _: (200, {"echo": request.json})
    login = block("start", send(receiver, "login", sensitive=True))
    run = run_of(fluxo, {"id": "A-1"}, login, send(receiver, "use"))
    # The draft no longer has the step that was sensitive, but its block's result still holds it.
    body = {
        "a": "{= upper({Steps.start.login.json.session})}",
        "b": "{= slice({Env.token}, 4)}",
        "id": "{Data.id}",
    }
    flow = workflow(
        block("start", compute("other", {"n": 1})), send(receiver, "use", body), {"name": "unfinished"}
    )
    editor = Editor(fluxo)

    asked = editor.tried(flow, "steps", 1)
    assert asked["asks"] and "A-1" in asked["html"] and len(receiver.requests) == 2
    done = editor.tried(flow, "steps", 1, confirmed=True)
    assert receiver.requests[2].json == {"a": "S3SS10N", "b": "erp-token", "id": "A-1"}
    assert len({each.headers["Idempotency-Key"] for each in receiver.requests}) == 3
    assert "Status 200" in done["html"] and [each["key"] for each in fluxo.runs()] == [run["key"]]

    flow["steps"][2] = compute("next", {"n": 1})
    source = "{Steps.use.json} {= slice({Env.token}, 1)} {Steps.start}"
    found = editor.help(flow, source, "steps", 2, "with", "n", tried=[done["token"], "forged"])
    assert '"id":"A-1"' in found["result"]["text"] and MASK in found["result"]["text"]
    everything = str([asked, done, found]).lower()
    assert "s3ss10n" not in everything and "erp-token" not in everything


def test_a_try_keeps_nothing_that_it_did_in_fluxo(fluxo):
    fluxo.apply(collections={"seen": {}}, workflows={"child": workflow(), "flow": workflow()})
    put = act("put_item", "put", {"collection": "seen", "key": "a"})
    flow, editor = workflow(put, act("workflow", "start", {"workflow": "child"})), Editor(fluxo)
    assert '"created": true' in editor.tried(flow, "steps", 0)["html"]
    assert "A run would wait here" in editor.tried(flow, "steps", 1)["html"]
    assert fluxo.get("collections/seen/items")["results"] == [] and fluxo.runs() == []


@pytest.mark.once
def test_a_try_obeys_roles_organizations_and_the_outbound_guard(fluxo, receiver, settings):
    run = run_of(fluxo, {"id": "ours"}, compute("first", {"n": "{Data.id}"}))
    flow = workflow(send(receiver, "call"))
    operator = Editor(fluxo, "operate")
    assert operator.post("try", flow, "steps", 0, confirmed=True).status_code == 403
    assert "values" not in operator.help(flow, "{Data}", "steps", 0, "when")

    (other := Product(fluxo.folder, "other")).simple()
    stranger = Editor(other)
    for sample in (f"run:{run['key']}", f"event:{fluxo.events()[0]['key']}", "run:x", "blank:Nowhere"):
        assert "ours" not in str(stranger.help(flow, "{Data}", "steps", 0, "when", sample=sample))
        assert "problems" in stranger.tried(flow, "steps", 0, sample=sample, confirmed=True)

    editor = Editor(fluxo)
    for path in ((), ("steps",), ("steps", 7), ("steps", 0, "with"), ("steps", "x", "y", 1)):
        assert "problems" in editor.tried(flow, *path, confirmed=True)
    settings.FLUXO_ALLOW_NETWORKS = []
    assert "FLUXO_ALLOW_NETWORKS" in editor.tried(flow, "steps", 0, confirmed=True)["html"]
    assert receiver.requests == []
