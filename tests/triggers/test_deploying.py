import json
import sqlite3
import subprocess
from contextlib import closing

import jsonschema_rs
import pytest
from django.core.management import CommandError
from django.db import connection

from fluxo import jsontext
from fluxo.core.definitions import apply, yaml_file
from tests.support.documents import KEY, document, webhook, workflow
from tests.support.product import at_once
from tests.support.stack import ROOT
from tests.test_docs import PAGES, blocks

BASE = """\
fluxo: 1
organization: {slug: acme, timezone: Asia/Tokyo}
environments: {Production: {variables: {desk: Osaka}}}
credentials:
  key: {type: secret, value: {env: SHOP_KEY}}
"""
FLOWS = """\
workflows:
  flow:
    steps: [{name: say, action: log, with: {message: Hello}}]
triggers:
  hook: {kind: webhook, environment: Production, credential: key, routes: [{workflow: flow}]}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", KEY)
    (folder := tmp_path / "fluxo").joinpath("orders").mkdir(parents=True)
    (folder / "base.yaml").write_text(BASE)
    (folder / "orders/flows.yml").write_text(FLOWS)
    (folder / ".hidden.yaml").write_text("not: [ours")
    return folder


def failure(fluxo, *arguments):
    with pytest.raises(CommandError) as caught:
        fluxo.command(*arguments)
    return caught.value


@pytest.mark.once
def test_all_problems_come_at_once_with_file_and_line_and_none_twice(fluxo, folder, monkeypatch):
    monkeypatch.delenv("SHOP_KEY")
    (folder / "orders/flows.yml").write_text(FLOWS.replace("message", "mesage"))
    (folder / "timer.yaml").write_text(
        "colour: red\ntriggers:\n  tick: {kind: timer, environment: Nope, schedule: {every: 1h}, routes: []}"
    )
    _, *lines = str(failure(fluxo, "apply", folder)).replace(f"{folder}/", "").splitlines()
    assert [line.split(": ")[:3] for line in lines] == [
        ["base.yaml", "line 5", "credentials.key.value"],
        ["orders/flows.yml", "line 3", "workflows.flow.steps[0].with.mesage"],
        ["timer.yaml", "line 1", "colour"],
        ["timer.yaml", "line 3", "triggers.tick.environment"],
    ]
    (folder / "timer.yaml").write_text(FLOWS)
    assert "orders/flows.yml, line 2, and differs" in str(failure(fluxo, "apply", folder))
    assert "no organization" in str(failure(fluxo, "export", "acme"))


@pytest.mark.once
def test_an_empty_file_is_warned_of_and_prunes_nothing(fluxo, folder):
    fluxo.command("apply", folder)
    (folder / "orders/flows.yml").write_text("\n")
    assert fluxo.command("apply", folder) == "No changes.\n" and "flows.yml is empty" in fluxo.stderr
    assert "flows.yml is empty" in str(failure(fluxo, "apply", folder, "--prune"))


@pytest.mark.once
def test_the_plan_has_old_and_new_values_and_check_names_who_made_the_drift(fluxo, folder, monkeypatch):
    monkeypatch.delenv("SHOP_KEY")
    assert "credentials.key: created" in fluxo.command("apply", folder, "--dry-run")
    monkeypatch.setenv("SHOP_KEY", KEY)
    fluxo.command("apply", folder / "base.yaml", folder / "orders")
    assert fluxo.call({}).status_code == 200
    assert fluxo.command("apply", folder, "--check") == "No changes.\n"
    monkeypatch.delenv("SHOP_KEY")
    undecided = failure(fluxo, "apply", folder, "--check")
    assert undecided.returncode == 2 and "could not be compared. Set SHOP_KEY." in str(undecided)

    edited = fluxo.get("export")
    edited["workflows"]["flow"]["steps"][0]["with"]["message"] = "Bye"
    [change] = fluxo.post("apply", edited)["changes"]
    assert change["values"] == [{"path": "steps.say.with.message", "old": "Hello", "new": "Bye"}]
    assert failure(fluxo, "apply", folder, "--check").returncode == 1
    assert failure(fluxo, "apply", folder / "missing", "--check").returncode == 2
    monkeypatch.setenv("SHOP_KEY", "another-key")
    plan = fluxo.command("apply", folder, "--dry-run")
    assert 'steps.say.with.message: "Bye" -> "Hello"\n  Earlier, by API token' in plan
    assert "changed its secret" in plan and "another-key" not in plan and KEY not in plan
    assert fluxo.get("export") == edited


@pytest.mark.once
def test_what_is_left_out_of_the_organization_and_an_environment_stays_until_it_is_cleared(fluxo, folder):
    fluxo.command("apply", folder)
    bare = "fluxo: 1\norganization: {slug: acme%s}\nenvironments: {Production: {%s}}"
    assert fluxo.apply_text(bare % ("", "")) == "No changes.\n"
    assert 'timezone: "Asia/Tokyo" -> (not set)' in fluxo.apply_text(
        bare % (", timezone: null", "variables: {}")
    )
    exported = fluxo.get("export")
    assert exported["organization"] == {
        "slug": "acme",
        "name": "acme",
        "timezone": "UTC",
        "alarm_workflow": None,
    }
    assert exported["environments"] == {"Production": {"variables": {}}}


@pytest.mark.once
def test_a_token_manages_its_own_organization_and_the_server_reads_no_environment(fluxo, folder):
    fluxo.simple()
    operator = fluxo.command("token", "acme", "--role", "operate").strip()
    assert fluxo.api("GET", "export", token=operator).status_code == 403
    assert fluxo.api("POST", "apply", document(), token=operator).status_code == 403
    assert fluxo.api("POST", "apply", document("other")).status_code == 400
    for query in ({"dryrun": "true"}, {"dry_run": ""}):
        assert fluxo.api("POST", "apply", document(), prune="true", **query).status_code == 400
    from_env = document(credentials={"new": {"type": "secret", "value": {"env": "SHOP_KEY"}}})
    assert b"never the server" in fluxo.api("POST", "apply", from_env).content
    assert list(fluxo.get("export")["credentials"]) == ["key"]
    assert fluxo.call({}).status_code == 200


@pytest.mark.once
def test_on_sqlite_others_write_while_a_file_is_checked_and_an_edit_meanwhile_is_kept(fluxo, monkeypatch):
    fluxo.simple()
    token, checks = fluxo.token, []

    def meanwhile(organization):
        with closing(sqlite3.connect(path, timeout=0)) as other:
            other.execute("BEGIN IMMEDIATE")
        checks.append(organization)
        if len(checks) == 2:
            monkeypatch.setattr(apply, "organization_checks", [])
            at_once(1, lambda _: fluxo.api("POST", "triggers/hook/disable", token=token))
        return []

    path = connection.settings_dict["NAME"]
    monkeypatch.setattr(apply, "organization_checks", [meanwhile])
    for flags in (["--dry-run"], []):
        fluxo.apply(
            *flags, workflows={"b": workflow()}, triggers={"hook": webhook(name="New"), "b": webhook("b")}
        )
    hook = fluxo.get("export")["triggers"]["hook"]
    assert (hook["name"], hook["enabled"]) == ("New", False)
    assert fluxo.call({}, "b").status_code == 200


@pytest.mark.once
def test_the_schema_takes_every_example_and_finds_a_misspelt_key(fluxo):
    validator = jsonschema_rs.validator_for(json.loads(fluxo.command("schema")))

    def errors(text):
        return [
            str(each)
            for each in validator.iter_errors(jsontext.with_floats(yaml_file.Document(text.encode()).data))
        ]

    files = (
        "tests/compatibility/released/every-key.yaml",
        "tests/support/everything.yaml",
        "triggers/demo/demo.yaml",
    )
    for text in [
        *(text for page in PAGES for text in blocks(page, "yaml")),
        *((ROOT / each).read_text() for each in files),
    ]:
        assert errors(text) == []
    for right in ("message", "routes", "webhook", "value", "timezone", "log"):
        assert errors((BASE + FLOWS).replace(right, right + "x")), right


@pytest.mark.once
def test_the_pipeline_of_the_docs_runs_without_a_database(stack, folder):
    stack.apply()
    stack.web()
    pipeline = yaml_file.Document(blocks(ROOT / "docs/deploying.md", "yml")[0].encode()).data
    commands = {name: job["steps"][-1]["run"] for name, job in pipeline["jobs"].items()}
    env = {"PATH": f"{stack.bin}:/usr/bin:/bin", "FLUXO_URL": stack.url, "FLUXO_TOKEN": stack.token}

    def run(command, status=0, **more):
        done = subprocess.run(
            ["bash", "-c", command], env=env | more, cwd=folder.parent, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    (folder / "tests.yaml").write_text(
        "tests: {one: {events: [{trigger: hook, item: {}}], expect: {runs: [{}]}}}"
    )
    assert "1 passed." in run(pipeline["jobs"]["plan"]["steps"][-2]["run"])
    assert "triggers.hook: created" in run(commands["plan"])
    assert "fluxo/base.yaml: line 5: credentials.key.value" in run(commands["apply"], 1)
    run(commands["apply"], SHOP_KEY=KEY)
    assert stack.call({}, id="A-1").status == 200
    assert "No changes." in run(commands["drift"], SHOP_KEY=KEY)
    assert "desk: Osaka" in run('fluxo export acme --url "$FLUXO_URL"')
    explained = run('fluxo explain acme hook --event A-1 --url "$FLUXO_URL"')
    assert "passed" in explained and "The definition then was the one saved by API token" in explained
    assert not (folder.parent / "data").exists()
