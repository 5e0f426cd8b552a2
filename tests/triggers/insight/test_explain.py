import re

import pytest

from fluxo.work import periodic
from tests.support.documents import webhook, workflow

TIMER = {
    "kind": "timer",
    "environment": "Production",
    "schedule": {"cron": "0 6 * * *"},
    "routes": [{"workflow": "flow"}],
}
WAIT = {"name": "pause", "action": "wait", "with": {"for": "7d"}}


def sentence(fluxo, trigger="hook", **question):
    """With the random end of a run's key as RUN."""
    return re.sub(
        r"run [0-9a-f]{6}", "run RUN", fluxo.get(f"triggers/{trigger}/explain", **question)["summary"]
    )


UNRECORDED = "A call that got 503 while the database was down leaves no record."
NOON = "Mon 04 Jan 2027 12:00:00"
VERDICTS = {
    "started": ({}, "Started run RUN of flow, which succeeded."),
    "filtered": (
        {"condition": "{Item.points} >= 1000"},
        "Not started: {Item.points} was 740, and the condition needs at least 1000.",
    ),
    "error": (
        {"condition": "{Item.points}"},
        "Not started: the condition failed: 740 is not true or false (at Item.points).",
    ),
    "no_route": (
        {"routes": [{"filter": "{Item.vip}", "workflow": "flow"}]},
        "Not started: no route takes it: {Item.vip} was missing, and the filter of route 1 needs it to be true.",
    ),
    "held": ({"delay": "7d"}, "Held until Mon 11 Jan 2027 12:00:00."),
    "debounced": ({"debounce": "7d"}, f"Not started: a newer event replaced it at {NOON} (debounce)."),
    "expired": (
        {"delay": "1m", "expires_after": "1m"},
        "Expired: it was due at Mon 04 Jan 2027 12:01:00, and could not start by Mon 04 Jan 2027 12:02:00.",
    ),
}


@pytest.mark.once
@pytest.mark.parametrize("verdict", VERDICTS)
def test_the_sentence_for_a_verdict(fluxo, clock, verdict):
    policy, expected = VERDICTS[verdict]
    fluxo.simple(**policy)
    fluxo.call({"points": 740}, id="a")
    fluxo.call({"points": 740}, id="b")
    clock.skip(hours=1)
    fluxo.work()
    assert sentence(fluxo, event="a") == expected
    assert fluxo.get("triggers/hook/explain", event="a")["verdict"] == verdict


def test_duplicate_limited_and_then_pruned(fluxo, clock):
    fluxo.simple(subject="{Item.who}", frequency="once")
    for event_id in "aab":
        fluxo.call({"who": "ann"}, id=event_id)
    fluxo.work()
    assert (
        sentence(fluxo, event="a")
        == f"Duplicate of the call at {NOON}, which started run RUN. That run succeeded."
    )
    assert (
        sentence(fluxo, subject="ann")
        == f'Not started: it runs at most once for "ann", and it last ran at {NOON}.'
    )
    assert (
        sentence(fluxo, subject="bob")
        == f'The trigger has had no event about "bob" since it was created at {NOON}. {UNRECORDED}'
    )

    clock.skip(days=31)
    periodic.prune.run()
    assert (
        sentence(fluxo, event="a")
        == f"It came at {NOON} and started run RUN; the rest of its history is pruned."
    )
    assert (
        sentence(fluxo, at="2027-01-04T12:00") == f"The history of {NOON} is pruned: it is kept for 30 days."
    )


@pytest.mark.once
def test_rejected_inactive_and_cancelled(fluxo, clock):
    fluxo.apply(
        workflows={"flow": workflow(parameters={"Data": {"type": "Integer"}})},
        triggers={"hook": webhook(delay="1h")},
    )
    fluxo.call("7", id="a")
    fluxo.call(7, id="b")
    fluxo.apply(workflows={"flow": workflow(active=False)})
    fluxo.call(7, id="c")
    fluxo.post("triggers/hook/disable")
    clock.skip(hours=1)
    fluxo.work()
    assert sentence(fluxo, event="a").startswith("Not started: the data does not fit flow. Data: ")
    assert sentence(fluxo, event="b") == "Cancelled: the trigger was disabled when the run came due."
    assert sentence(fluxo, event="c") == "Not started: the workflow flow is not active."


def test_any_text_leads_to_the_failing_step_with_values_and_definition_as_they_were(fluxo, receiver):
    receiver.default = (404, b"")
    fluxo.simple({"name": "book", "action": "http", "with": {"url": receiver.url}}, condition="{Item.n} > 1")
    fluxo.call({"n": 2, "order": 'Köln "77"'})
    fluxo.work()
    fluxo.simple(condition="false")

    answer = fluxo.get("explain", q='Köln "77"')
    assert answer["summary"].endswith("which failed at step book: 127.0.0.1 answered 404.")
    assert answer["definition"]["condition"] == "{Item.n} > 1"
    assert [stage["stage"] for stage in answer["trace"]] == [
        "duplicate",
        "condition",
        "route",
        "start",
        "run",
    ]
    assert "{Item.n} = 2" in fluxo.command("explain", "acme", "hook", "--text", "Köln")
    assert (
        sentence(fluxo, q="Bonn")
        == f'Nothing that was received in the last 30 days holds "Bonn". {UNRECORDED}'
    )


def test_every_kind_of_answer_about_a_timers_time(fluxo, clock):
    def at(day, time="06:00"):
        return sentence(fluxo, "clock", at=f"2027-01-{day:02}T{time}")

    def tick_after(move, **duration):
        move(**duration)
        fluxo.tick()
        fluxo.work()

    fluxo.apply(workflows={"flow": workflow(WAIT)}, triggers={"clock": TIMER | {"with": {"overlap": "skip"}}})
    tick_after(clock.live, hours=18)
    tick_after(clock.live, hours=24)
    tick_after(clock.skip, hours=25)
    fluxo.post("triggers/clock/disable")
    tick_after(clock.live, hours=24)
    fluxo.post("triggers/clock/enable")
    clock.skip(hours=24)

    assert at(4) == f"The trigger did not exist yet at Mon 04 Jan 2027 06:00:00: it was created at {NOON}."
    assert at(5) == "Started run RUN of flow, which waits at step pause."
    assert at(6) == "Wed 06 Jan 2027 06:00:00 was skipped: run RUN had not finished, and overlap is skip."
    assert at(7).startswith(
        "Thu 07 Jan 2027 06:00:00 was missed: Fluxo was down from Wed 06 Jan 2027 06:00:00 to Thu"
    )
    assert at(8).startswith(
        "Fri 08 Jan 2027 06:00:00 was skipped: the trigger was disabled on Thu 07 Jan 2027 07:00:00 by"
    )
    assert at(9).endswith("Fluxo was down from Fri 08 Jan 2027 07:00:00, and beat is not back.")
    assert at(10) == "Sun 10 Jan 2027 06:00:00 has not come yet."
    assert at(5, "09:30").startswith(
        'Tue 05 Jan 2027 09:30:00 is not a scheduled time: the schedule was "At 06:00 every day"'
    )


@pytest.mark.once
def test_the_console_asks_ten_triggers_at_first_and_offers_the_rest(fluxo):
    slugs = [f"hook-{n}" for n in range(12)]
    fluxo.apply(workflows={"flow": workflow(several_triggers=True)}, triggers=dict.fromkeys(slugs, webhook()))
    for slug in slugs:
        fluxo.call({}, slug, id="A-1")
    viewer = fluxo.member("viewer", "view")
    first, whole = (
        viewer.get("/admin/explain/", {"text": "A-1"} | more).text for more in ({}, {"further": 1})
    )
    assert (first.count("Started run"), "Ask them too" in first) == (
        whole.count("Started run") * 10 // 12,
        True,
    )
    assert all(f"<h2>{slug}</h2>" in whole for slug in slugs) and "Only text" not in first
