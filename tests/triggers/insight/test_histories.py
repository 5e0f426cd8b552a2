import os

import pytest
from django.utils import timezone

from tests.triggers.insight.histories import IDS, KEPT, PEOPLE, WEBHOOKS, History

SEEDS = range(int(os.environ.get("FLUXO_TEST_HISTORIES", 1)))


def answers(history, **question):
    answer = history.fluxo.get("explain", **question)
    for each in answer["triggers"]:
        assert each["summary"] in answer["summary"]
        assert (
            each["event"]
            or each["match"] == "text"
            or each["summary"].count("pruned") == (each["trigger"] in WEBHOOKS)
        )
    if not answer["triggers"]:
        is_pruned = history.began < timezone.now() - KEPT
        assert (answer["match"], answer["verdict"]) == ("none", None)
        assert ("is pruned" if is_pruned else "It never came") in answer["summary"]
    return {each["trigger"]: (each["verdict"], each["event"], each["match"]) for each in answer["triggers"]}


def check(history):
    for id in [*IDS, "A-", *history.tracked_ids[-4:]]:
        assert answers(history, event=id) == history.about_id(id), id
    for who in [*PEOPLE, "an"]:
        assert answers(history, subject=who) == history.about_subject(who), who
    for trigger in WEBHOOKS:
        result = history.fluxo.post(f"triggers/{trigger}/backtest", {"changes": {"condition": None}})
        latest, least = history.latest_attempts(trigger), history.settings[trigger].least
        more = sum(each.verdict != "duplicate" and each.value < least for each in latest)
        assert (result["examined"], result["changed"]) == (len(latest), more), trigger


@pytest.mark.once
@pytest.mark.parametrize("seed", SEEDS)
def test_every_answer_and_count_agrees_with_an_independent_account(fluxo, clock, settings, seed):
    settings.FLUXO_EVENT_ID_DAYS = 10_000
    history = History(fluxo, clock, seed)
    for _ in range(3):
        for _ in range(12):
            history.step()
        check(history)
    for _ in range(2):
        history.wait_and_prune()
        check(history)
