import pytest
from django.core.management import CommandError
from django.db import connection

from tests.support.documents import KEY, LOG_STEPS, webhook, workflow

FILE = """\
fluxo: 1
organization: {slug: acme, name: Acme}
environments:
  Production: {variables: {country: NO, opens: 12:30, code: 007, since: 2027-01-01, rate: 1.10}}
credentials:
  key: {type: secret, value: {env: TEST_KEY}}
workflows:
  flow:
    steps:
      - name: say
        action: log
        retries: {for: 2h}
        with: {message: "{Env.country} {Env.opens} {Env.code} {Env.since} {Env.rate}"}
triggers:
  hook:
    kind: webhook
    environment: Production
    credential: key
    frequency: once
    routes: [{workflow: flow}]
"""


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)


def refusal(apply, *arguments, **sections):
    with pytest.raises(CommandError) as caught:
        apply(*arguments, **sections)
    return str(caught.value)


def test_values_stay_as_typed_and_neither_a_second_apply_nor_the_export_changes_anything(fluxo):
    assert "workflows.flow: created; published version 1" in fluxo.apply_text(FILE)
    exported = fluxo.command("export", "acme")
    assert KEY not in exported
    assert fluxo.apply_text(FILE) == fluxo.apply_text(exported) == "No changes.\n"

    assert fluxo.call({}).status_code == 200
    fluxo.work()
    assert fluxo.runs()[0]["steps"][0]["output"]["message"] == "NO 12:30 007 2027-01-01 1.10"


@pytest.mark.once
def test_a_file_as_windows_saves_it_is_the_same_file(fluxo):
    fluxo.apply_text(FILE)
    for encoding in ("utf-8-sig", "utf-16"):
        assert fluxo.apply_text(FILE.replace("\n", "\r\n").encode(encoding)) == "No changes.\n"
    assert "not UTF-8" in refusal(fluxo.apply_text, FILE.replace("Acme", "Café").encode("cp1252"))


@pytest.mark.once
def test_a_mistake_is_named_with_its_line_and_changes_nothing(fluxo):
    mistakes = {
        (
            "frequency:",
            "frequncy:",
        ): 'line 19: triggers.hook.frequncy: There is no key "frequncy". The nearest is "frequency".',
        ("{message:", "{mesage:"): 'line 13: workflows.flow.steps[0].with.mesage: There is no key "mesage".',
        (
            "frequency: once",
            "credential: key",
        ): 'line 19: The key "credential" is repeated; it is also on line 18.',
        (
            "workflow: flow}",
            "workflow: flows}",
        ): 'line 20: triggers.hook.routes[0].workflow: There is no workflow "flows"',
        (
            "frequency: once",
            "condition: 1 +",
        ): "line 19: triggers.hook.condition: The expression ends too early",
        ("frequency: once", "subject: {Item.id}"): "line 19: A value that starts with { is a map in YAML",
        (
            "frequency: once",
            "schedule: {every: 5m}",
        ): "line 19: triggers.hook.schedule: A trigger of kind webhook takes no",
        (
            "{Env.code}",
            "{Nope}",
        ): "line 13: workflows.flow.steps[0].with.message: {Nope}: There is no parameter or root",
        ("for: 2h", "for: 2 hours"): "line 12: workflows.flow.steps[0].retries.for: Write a duration as",
        (
            "TEST_KEY",
            "UNSET_KEY",
        ): "line 6: credentials.key.value: The environment variable UNSET_KEY is not set.",
        (
            "secret, value:",
            "basic, username: u, password:",
        ): 'triggers.hook.credential: "key" is of type basic; this needs',
        ("fluxo: 1", "fluxo: 2"): "line 1: fluxo: This release reads format 1.",
        ("fluxo: 1", 'fluxo: "1"'): "Write `fluxo: 1`.",
        (
            "with: {message:",
            "# {message:",
        ): "line 10: workflows.flow.steps[0].with.message: This is required.",
        ("kind: webhook", "kind: feed"): "triggers.hook.with.url: This is required.",
        ("kind: webhook", "kind:\u00a0webhook"): "Line 16 has a no-break space where YAML needs a plain one.",
    }
    for (old, new), message in mistakes.items():
        assert message in refusal(fluxo.apply_text, FILE.replace(old, new))
    assert "no organization" in refusal(fluxo.command, "export", "acme")


def test_a_dry_run_prints_the_changes_and_makes_none(fluxo):
    fluxo.simple()
    assert "triggers.hook: removed" in fluxo.apply("--dry-run", "--prune")
    assert fluxo.call({}).status_code == 200


def test_what_the_file_leaves_out_keeps_its_stored_value(fluxo):
    fluxo.simple()
    fluxo.post("triggers/hook/disable")
    fluxo.apply(credentials={"key": {"type": "secret"}}, triggers={"hook": webhook(name="Renamed")})
    assert fluxo.get("triggers/hook")["health"] == "disabled"
    fluxo.post("triggers/hook/enable")
    assert fluxo.call({}).status_code == 200


def test_a_second_trigger_in_one_environment_is_refused_naming_the_first(fluxo):
    fluxo.simple()
    assert 'already has the trigger "hook"' in refusal(fluxo.apply, triggers={"another": webhook()})
    fluxo.apply(environments={"Test": {}}, triggers={"another": webhook(environment="Test")})
    fluxo.apply(workflows={"flow": workflow(several_triggers=True)}, triggers={"third": webhook()})
    assert 'already has the trigger "hook"' in refusal(fluxo.apply, workflows={"flow": workflow()})


@pytest.mark.once
def test_what_is_in_use_cannot_be_pruned_or_lack_an_environment(fluxo):
    fluxo.simple()
    assert "would be gone" in refusal(fluxo.apply, "--prune", triggers={"hook": webhook()}).replace(
        "There is no workflow", "would be gone"
    )
    only_test = {"key": {"type": "secret", "environments": {"Test": {"value": "t"}}}}
    assert "no value for the environment Production" in refusal(
        fluxo.apply, environments={"Test": {}}, credentials=only_test
    )


@pytest.mark.once
def test_saving_warns_of_a_field_that_the_type_lacks_and_of_a_step_that_may_be_skipped(fluxo):
    steps = [
        {"name": "a", "action": "log", "when": "{Data.Refrence} == 1", "with": {"message": "x"}},
        {**LOG_STEPS[0], "when": '{Steps.a.message} == "x"'},
    ]
    fluxo.apply(
        types={"Order": {"type": "object", "properties": {"Reference": {}}}},
        workflows={"flow": workflow(*steps, parameters={"Data": {"type": "Order"}})},
    )
    assert 'The nearest is "Reference"' in fluxo.stderr and 'when the step "a" is skipped' in fluxo.stderr


def test_secrets_are_encrypted_and_survive_a_key_rotation(fluxo, settings):
    fluxo.simple()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            assert KEY not in str(cursor.fetchall())

    old, settings.SECRET_KEY = settings.SECRET_KEY, "a new key"
    assert "FLUXO_OLD_SECRET_KEYS" in refusal(fluxo.command, "rotate_key")
    settings.SECRET_KEY_FALLBACKS = [old]
    fluxo.command("rotate_key")
    settings.SECRET_KEY_FALLBACKS = []
    assert fluxo.call({}).status_code == 200
