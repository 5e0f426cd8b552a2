import io
import json
from datetime import UTC, datetime

import pytest
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection

from fluxo.work import periodic
from tests.support.documents import workflow
from tests.support.product import at_once

GREET = {
    "parameters": {"Name": {"type": "Text", "default": "world"}},
    "steps": [{"name": "greet", "action": "log", "with": {"message": "{Name} at {Event.time}"}}],
}


def schedule(cron, zone, after, count):
    out, err = io.StringIO(), io.StringIO()
    call_command(
        "schedule", cron, "--timezone", zone, "--after", after, "--count", str(count), stdout=out, stderr=err
    )
    return out.getvalue().split(), err.getvalue().strip()


def timer(fluxo, flow=GREET, **more):
    trigger = {
        "kind": "timer",
        "environment": "Production",
        "schedule": {"every": "1h"},
        "routes": [{"workflow": "flow"}],
    }
    fluxo.apply(workflows={"flow": flow}, triggers={"clock": trigger | more})
    fluxo.tick()


def live(fluxo, clock, **duration):
    clock.live(**duration)
    fluxo.tick()
    fluxo.work()


def messages(fluxo):
    return [run["steps"][0]["output"]["message"] for run in fluxo.runs()]


def test_every_public_cron_case(corpus):
    cases = json.loads((corpus / "cron/cases.json").read_text())
    for case in cases["cases"]:
        assert (
            schedule(case["expression"], case["zone"], case["start"], len(case["next"]) or 1)[0]
            == case["next"]
        )
    for cron in cases["invalid"]:
        with pytest.raises(CommandError):
            schedule(cron, "UTC", "2027-01-01", 1)


@pytest.mark.parametrize(
    ("cron", "after", "times"),
    [
        ("30 2 * * *", "2027-03-27T12:00", ["03-28T03:00:00+02:00", "03-29T02:30:00+02:00"]),
        ("0,30 2 * * *", "2027-03-27T12:00", ["03-28T03:00:00+02:00", "03-29T02:00:00+02:00"]),
        ("30 2 * * *", "2027-10-30T12:00", ["10-31T02:30:00+02:00", "11-01T02:30:00+01:00"]),
        ("30 2 * * *", "2027-10-31T02:10+01:00", ["11-01T02:30:00+01:00"]),
        (
            "*/30 * * * *",
            "2027-10-31T02:10+02:00",
            ["10-31T02:30:00+02:00", "10-31T02:00:00+01:00", "10-31T02:30:00+01:00"],
        ),
    ],
)
def test_clock_changes(cron, after, times):
    assert schedule(cron, "Europe/Amsterdam", after, len(times))[0] == [f"2027-{time}" for time in times]


def test_either_day_field_is_enough_and_the_words_say_so():
    times, words = schedule("0 8 20-28 * 1-5", "UTC", "2027-03-18T12:00", 2)
    assert times == ["2027-03-19T08:00:00+00:00", "2027-03-20T08:00:00+00:00"]
    assert "either day field" in words


def test_an_interval_is_a_true_interval_and_parameters_keep_their_defaults(fluxo, clock):
    timer(fluxo, schedule={"every": "13h"})
    for _ in range(3):
        live(fluxo, clock, hours=13)
    assert messages(fluxo) == [f"world at 2027-01-{time}:00:00+01:00" for time in ("05T01", "05T14", "06T03")]


def test_ticks_at_the_same_moment_fire_a_time_once(fluxo, clock):
    timer(fluxo, schedule={"cron": "0 9 * * *"}, timezone="Asia/Bangkok")
    assert fluxo.get("triggers/clock")["next_fire_at"] == "2027-01-05T02:00:00Z"
    clock.live(hours=15)
    at_once(4, lambda _: fluxo.tick())
    assert [(event["id"], event["verdict"]) for event in fluxo.events()] == [
        ("clock@2027-01-05T02:00:00Z", "started")
    ]


def test_edits_give_one_run_on_the_newest_version_and_disabled_times_are_never_made_up(fluxo, clock):
    for name in ("one", "two", "three"):
        timer(
            fluxo,
            routes=[{"workflow": "flow", "parameters": {"Name": name}}],
            **{"with": {"catch_up": "all"}},
        )
    live(fluxo, clock, hours=1)
    fluxo.post("triggers/clock/disable")
    live(fluxo, clock, hours=5)
    fluxo.post("triggers/clock/enable")
    live(fluxo, clock, minutes=1)
    assert messages(fluxo) == ["three at 2027-01-04T13:00:00+01:00"]


@pytest.mark.parametrize(
    ("catch_up", "verdicts"),
    [("none", ["missed"] * 3), ("latest", ["missed", "missed", "started"]), ("all", ["started"] * 3)],
)
def test_times_that_passed_while_fluxo_was_down_follow_catch_up(fluxo, clock, catch_up, verdicts):
    timer(fluxo, **{"with": {"catch_up": catch_up}})
    clock.skip(hours=3, minutes=30)
    fluxo.tick()
    live(fluxo, clock, minutes=30)
    assert fluxo.verdicts() == [*verdicts, "started"]


def test_a_time_that_is_only_late_still_fires(fluxo, clock):
    timer(fluxo)
    live(fluxo, clock, hours=1, minutes=10)
    assert fluxo.verdicts() == ["started"]


@pytest.mark.parametrize(("overlap", "second"), [("allow", "started"), ("skip", "overlap")])
def test_overlap_and_a_cancelled_blocker(fluxo, clock, overlap, second):
    timer(
        fluxo,
        workflow({"name": "w", "action": "wait", "with": {"for": "7d"}}),
        **{"with": {"overlap": overlap}},
    )
    live(fluxo, clock, hours=1)
    live(fluxo, clock, hours=1)
    fluxo.post(f"runs/{fluxo.runs()[0]['key']}/cancel")
    live(fluxo, clock, hours=1)
    assert fluxo.verdicts() == ["started", second, "started"]


def test_start_now_works_on_a_disabled_timer(fluxo):
    timer(fluxo, enabled=False)
    response = fluxo.api("POST", "triggers/clock/fire")
    assert response.status_code == 202 and fluxo.runs()[0]["trigger_run"] == response.json()["key"]


def test_a_tick_goes_on_after_the_database_dropped_out(fluxo, clock):
    def drop_out(execute, sql, *rest):
        if "INSERT INTO runs_run" in sql:
            raise OperationalError("the connection is lost")
        return execute(sql, *rest)

    timer(fluxo)
    clock.live(hours=1)
    with connection.execute_wrapper(drop_out):
        periodic.tick.run()
    assert fluxo.events() == []
    periodic.tick.run()
    assert fluxo.verdicts() == ["started"]


def test_a_schedule_follows_the_organizations_zone(fluxo, clock):
    timer(fluxo, schedule={"cron": "0 6 * * *"})
    fluxo.apply(organization={"timezone": "UTC"})
    assert datetime.fromisoformat(fluxo.get("triggers/clock")["next_fire_at"]) == datetime(
        2027, 1, 5, 6, tzinfo=UTC
    )


@pytest.mark.once
@pytest.mark.parametrize(
    ("written", "meant"),
    [("0 9 * * SAT-SUN", "0 9 * * 6-7"), ("0 9 * * 1,5-0", "0 9 * * 1,5-7"), ("@daily", "0 0 * * *")],
)
def test_nicknames_and_ranges_up_to_sunday(fluxo, clock, written, meant):
    assert fluxo.command("schedule", written) == fluxo.command("schedule", meant) != ""
