import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from django.core.management import CommandError

from fluxo import jsontext
from tests.support.documents import document, webhook, workflow
from tests.support.polled_api import poll_trigger
from tests.support.stack import ROOT
from triggers.testing import workers, world

pytestmark = pytest.mark.once
PAGE = (ROOT / "docs/testing.md").read_text()
EXAMPLE, FAILURE = (re.search(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("yaml", "text"))


def failures(fluxo, content):
    """What the report says of each test that failed."""
    file, report = fluxo.folder / "shop.yaml", fluxo.folder / "out/report.xml"
    file.write_text(content if isinstance(content, str) else jsontext.dumps(content))
    with pytest.raises(CommandError):
        fluxo.command("test", file, "--junit", report)
    return {
        case.get("name"): case[0].text for case in ElementTree.parse(report).iter("testcase") if len(case)
    }


def test_a_failure_reads_as_in_the_docs_and_nothing_of_the_installation_is_touched(tmp_path):
    (tmp_path / "shop.yaml").write_text(EXAMPLE.replace("Please pay 10", "Please pay 12"))
    env = {"PYTHONPATH": str(ROOT), "DATABASE_URL": f"sqlite:///{tmp_path}/own.sqlite3"}
    command = [sys.executable, "-m", "fluxo", "test", "shop.yaml"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, FAILURE), done.stderr
    assert "1 failed, 0 passed." in done.stderr
    assert [each.name for each in tmp_path.iterdir()] == ["shop.yaml"]


def test_the_example_and_the_demo_pass_and_apply_stores_no_test(fluxo, monkeypatch):
    (file := fluxo.folder / "shop.yaml").write_text(EXAMPLE)
    assert fluxo.command("test", file) == "ok     unpaid-order-is-chased\n1 passed.\n"
    assert fluxo.command("test", ROOT / "triggers/demo/demo.yaml").endswith("4 passed.\n")
    monkeypatch.setenv("KEY", "a key")
    assert "organization.shop: created" in fluxo.apply_text(EXAMPLE)
    assert "unpaid" not in fluxo.command("export", "shop")
    with pytest.raises(CommandError, match=r"line 31: tests.*after: Write a duration"):
        fluxo.apply_text(EXAMPLE.replace("4d", "soon"))


def test_a_wrong_test_gets_all_its_problems_at_once(fluxo):
    wrong = EXAMPLE.replace("trigger: orders", "trigger: order").replace("4d", "soon")
    wrong = wrong.replace("mail: {}", "sum: {}").replace("[started]", "[startet]") + "    result: {}\n"
    lines = failures(fluxo, wrong)["the files"].splitlines()
    assert sorted(int(re.search(r"shop.yaml: line (\d+)", line)[1]) for line in lines) == [30, 31, 34, 36, 39]


def test_what_cannot_go_on_is_stopped_and_named_and_the_other_tests_still_run(fluxo, monkeypatch):
    monkeypatch.setattr(world, "MAX_EVENTS", 20)
    monkeypatch.setattr(workers, "MAX_STEPS", 100)
    spin = {
        "name": "spin",
        "action": "log",
        "with": {"message": "x"},
        "repeat": {"until": "1 == 2", "max": 9999},
    }
    send = {"name": "send", "action": "http", "with": {"url": "https://erp.example.com", "body": "{Env.key}"}}
    timer = {"kind": "timer", "environment": "Production", "schedule": {"every": "1m"}}
    found = failures(
        fluxo,
        document(
            environments={"Production": {"variables": {"key": {"credential": "key"}}}},
            workflows={"flow": workflow(), "spin": workflow(spin), "send": workflow(send)},
            triggers={
                "tick": timer | {"routes": [{"workflow": "flow"}]},
                "spin": webhook("spin"),
                "send": webhook("send"),
            },
        )
        | {
            "tests": {
                "ticks": {"events": [{"after": "36500d"}]},
                "spins": {"events": [{"trigger": "spin"}]},
                "calls": {"events": [{"trigger": "send"}]},
                "back": {"events": [{"at": "2027-01-02"}, {"at": "2027-01-01"}]},
                "fine": {"events": [{"after": "3m"}], "expect": {"verdicts": ["started"] * 3}},
                "quiet": {"events": [{"after": "3m"}], "schedules": [], "expect": {"runs": []}},
            }
        },
    )
    assert list(found) == ["ticks", "spins", "calls", "back"]
    assert "limit of 20 events in a test, at one of tick" in found["ticks"]
    assert "limit of 100 steps in a test, in a run of spin" in found["spins"]
    assert "Call 1 of send needs a result" in found["calls"] and "webhook-key" not in found["calls"]
    assert "events[1]: The clock is at 2027-01-02T00:00:00" in found["back"]


def test_a_response_is_delivered_only_while_the_caller_waits(fluxo):
    nap = {"name": "nap", "action": "wait", "with": {"for": "4s"}}
    answer = {"name": "answer", "action": "respond", "with": {"body": "Hi"}}
    triggers = {
        "in-time": webhook(**{"with": {"respond": {"within": "5s"}}}),
        "late": webhook(**{"with": {"respond": {"within": "4s"}}}),
        "held-in-time": webhook(delay="3s", **{"with": {"respond": {"within": "8s"}}}),
        "held-too-long": webhook(delay="3s", **{"with": {"respond": {"within": "6s"}}}),
        "nobody-waits": webhook(),
    }
    tests = {
        slug: {
            "events": [{"trigger": slug, "item": {}}, {"after": "1m"}],
            "expect": {"runs": [{"steps": {"answer": {"output": {"delivered": slug.endswith("in-time")}}}}]},
        }
        for slug in triggers
    }
    flows = {"flow": workflow(nap, answer) | {"several_triggers": True}}
    file = fluxo.folder / "shop.json"
    file.write_text(jsontext.dumps(document(workflows=flows, triggers=triggers) | {"tests": tests}))
    assert fluxo.command("test", file).endswith("5 passed.\n")


def test_polled_items_have_the_ids_that_their_settings_give(fluxo):
    database = {
        "type": "database",
        "engine": "postgresql",
        "host": "127.0.0.1",
        "name": "shop",
        "username": "ann",
        "password": "a password",
    }
    sql = {
        "kind": "sql",
        "credential": "shop",
        "with": {"query": "SELECT * FROM t", "id": "n", "version": "v"},
    }
    api = poll_trigger("http://127.0.0.1/", id="{Item.n}", version="{Item.v}")
    given = (
        [{"item": {"n": 1, "v": 1}}] * 2
        + [{"item": {"n": 1, "v": v}, "id": 1} for v in (2, 3)]
        + [{"item": {}}]
    )
    expect = {
        "verdicts": ["started", "duplicate", "started", "started", "error"],
        "runs": [{"output": f"1@{v}"} for v in (1, 2, 3)],
    }
    content = document(
        credentials={"shop": database},
        workflows={"flow": workflow(output="{Event.id}", several_triggers=True)},
        triggers={"api": api, "rows": api | sql},
        tests={
            slug: {"events": [each | {"trigger": slug} for each in given], "expect": expect}
            for slug in ("api", "rows")
        },
    )
    (file := fluxo.folder / "shop.yaml").write_text(jsontext.dumps(content))
    assert fluxo.command("test", file).endswith("2 passed.\n")
