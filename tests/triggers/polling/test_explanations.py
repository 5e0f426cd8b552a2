import pytest

from fluxo.work import periodic
from triggers.sdk import PollFailed

pytestmark = pytest.mark.once


def test_it_says_that_there_is_no_schedule(shelf, fluxo):
    shelf.apply()
    assert "It has not polled yet. It does not poll by itself, since it has no schedule." in fluxo.command(
        "explain", "acme", "shelf"
    )


def test_it_says_that_the_last_poll_failed(shelf):
    shelf.apply_all()
    shelf.poll("a")
    shelf.before_page[1] = [PollFailed("The door is locked.")]
    shelf.poll("b")
    for question in ({}, {"event": "b"}, {"subject": "ann"}, {"q": "boar"}):
        assert "The last poll failed: The door is locked." in shelf.why(**question)


def test_it_says_where_an_item_waits_behind_max_items(shelf, fluxo, clock):
    shelf.names = ["ant", "boar", "cat"]
    shelf.apply_all({"schedule": {"every": "5m"}}, max_items=1)
    fluxo.work("looks")
    assert shelf.why(event="cat") == (
        "It was found, and waits as number 2 of 2 in the backlog: max_items lets 1 fire in a poll. "
        "It last polled at Mon 04 Jan 2027 12:00:00. The next poll is at Mon 04 Jan 2027 12:05:00."
    )
    assert "number 1 of 2" in shelf.why(q="BOAR")
    assert shelf.why(event="dog").startswith('No poll that is on record found "dog". It last polled at')
    shelf.apply(**{"with": {"room": "attic"}})
    shelf.poll()
    assert "What was there before Mon 04 Jan 2027 12:00:00 starts nothing." in shelf.why(q="dog")


def test_it_says_what_happened_at_a_time(shelf, fluxo, clock):
    shelf.before_page[0] = [None, None, PollFailed("Unavailable.")]
    shelf.apply(schedule={"every": "5m"})
    fluxo.work("looks")
    shelf.minutes(clock, 13)
    assert shelf.why(at="2027-01-04T12:05") == "The poll at Mon 04 Jan 2027 12:05:00 succeeded. Nothing new."
    assert shelf.why(at="2027-01-04T12:12") == (
        "There was no poll at Mon 04 Jan 2027 12:12:00. The one before at Mon 04 Jan 2027 12:10:00 failed. Unavailable."
    )
    clock.live(days=2)
    periodic.prune.run()
    assert shelf.why(at="2027-01-04T12:05").endswith("polls that found nothing are kept for a day.")


def test_it_still_knows_an_item_when_its_history_is_pruned(shelf, fluxo, clock):
    shelf.apply()
    shelf.poll("old")
    shelf.poll("new")
    fluxo.work()
    clock.skip(days=40)
    periodic.prune.run()
    assert fluxo.events() == []
    assert shelf.why(event="old").endswith("at the first poll, on Mon 04 Jan 2027 12:00:00.")
    assert shelf.why(event="new").startswith("It was found at Mon 04 Jan 2027 12:00:00 and started run")


def test_an_item_without_an_event_is_found_without_naming_its_trigger(shelf, fluxo, clock):
    shelf.apply(**{"with": {"max_items": 1}})
    shelf.poll("old")
    shelf.poll("ant", "boar")
    summaries = [fluxo.get("explain", event=name)["summary"] for name in ("old", "boar", "boa")]
    assert summaries[0].endswith("it was already there at the first poll.")
    assert summaries[1].startswith("shelf: It was found, and waits")
    assert summaries[2].startswith("Nothing is on record")
    assert shelf.why(event="boa").startswith("Only text matches")
