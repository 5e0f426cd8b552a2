"""A package keeps its names when Fluxo gains built-ins that have them too."""

import json

import pytest

from tests.support.documents import document, webhook, workflow
from triggers import sdk

pytestmark = pytest.mark.once
PACKAGE = """
from triggers import sdk

@sdk.register
class Set(sdk.Action):
    name, label = "set", "Set a thermostat"

    class Settings(sdk.Spec):
        credential: sdk.CredentialName

    def execute(self, step):
        return {"rate": step.credential(step.settings.credential).fields.rate}

@sdk.register
class Poll(sdk.DeliveredKind):
    name, label, description = "poll", "Opinion poll", "A vote was cast."

@sdk.register
class OAuth(sdk.CredentialType):
    name, label = "oauth2", "Our own OAuth"

    class Fields(sdk.Spec):
        rate: str
"""


def install(folder):
    (folder / "older.py").write_text(PACKAGE)
    (about := folder / "older-1.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: older\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[fluxo.integrations]\nolder = older\n")
    return str(folder)


def test_files_go_on_meaning_the_package_and_the_built_in_has_its_long_name(stack, tmp_path):
    stack.env["PYTHONPATH"] = install(tmp_path)
    steps = [
        {"name": "theirs", "action": "set", "with": {"credential": "theirs"}},
        {"name": "ours", "action": "fluxo.set", "with": {"said": "{Steps.theirs.rate}"}},
    ]
    client = {"token_url": "https://example.com/token", "client_id": "id", "client_secret": "hush"}
    trigger = {"environment": "Production", "routes": [{"workflow": "flow", "parameter": "Data"}]}
    api = {"url": "https://example.com/", "id": "{Item.id}"}
    sections = {
        "credentials": {
            "theirs": {"type": "oauth2", "rate": "off-peak", "fluxo.rate": {"times": 9, "per": "1s"}},
            "ours": {"type": "fluxo.oauth2", **client},
        },
        "workflows": {"flow": workflow(*steps) | {"several_triggers": True}},
        "triggers": {
            "hook": webhook(),
            "votes": trigger | {"kind": "poll"},
            "api": trigger | {"kind": "fluxo.poll", "credential": "ours", "with": api, "enabled": False},
        },
    }
    (path := tmp_path / "fluxo.json").write_text(json.dumps(document(stack.org, **sections)))
    warnings = stack.run("apply", path).stderr
    assert all(f"'fluxo.{name}'" in warnings for name in ("set", "poll", "oauth2", "rate"))

    stack.up()
    stack.call({})
    [run] = stack.finished_runs(1)
    assert [step["output"] for step in run["steps"]] == [{"rate": "off-peak"}, {"said": "off-peak"}]


def test_the_long_name_works_without_such_a_package(fluxo):
    fluxo.simple({"name": "ours", "action": "fluxo.set", "with": {"a": 1}}, kind="fluxo.webhook")
    fluxo.call({})
    fluxo.work()
    assert fluxo.runs()[0]["steps"][0]["output"] == {"a": 1}


def test_a_name_of_the_first_release_cannot_be_taken():
    members = {"name": "http", "label": "Mine", "Settings": sdk.Spec, "execute": lambda self, step: {}}
    with pytest.raises(ValueError, match="Fluxo's own"):
        sdk.register(type("Mine", (sdk.Action,), members))
