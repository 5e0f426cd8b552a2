from fluxo.work import periodic
from tests.support.documents import workflow
from tests.support.product import at_once
from triggers.polling.source import PartlyFailed, PollFailed

EVERY_MINUTE = {"schedule": {"every": "1m"}}


def test_with_a_schedule_it_primes_on_saving_and_then_polls_when_due(shelf, fluxo, clock):
    shelf.apply(schedule={"every": "2m"})
    fluxo.work("looks")
    assert shelf.state()["primed"] and shelf.minutes(clock, 4) == [2, 4]
    clock.skip(hours=5)
    assert shelf.minutes(clock, 1) == [1]


def test_without_a_schedule_it_polls_only_by_hand(shelf, clock):
    shelf.apply()
    assert shelf.minutes(clock, 2) == [] and shelf.poll()["status"] == "succeeded"


def test_a_trigger_has_one_poll_at_a_time(shelf, fluxo):
    shelf.apply()
    assert fluxo.token
    keys = at_once(4, lambda _: fluxo.post("triggers/shelf/fire")["key"])
    shelf.before_page[0] = [lambda: keys.append(fluxo.post("triggers/shelf/fire")["key"])]
    fluxo.work("looks")
    assert (len(keys), len(set(keys)), shelf.polls) == (5, 1, 1)


def test_failures_back_off_until_a_poll_succeeds(shelf, fluxo, clock):
    shelf.before_page[0] = [PollFailed("Unavailable.")] * 3
    shelf.apply(**EVERY_MINUTE)
    fluxo.work("looks")
    assert shelf.minutes(clock, 3) == [1, 3] and shelf.health() == "failing"
    assert (
        shelf.why() == "The last 3 polls failed: Unavailable. The next poll is at Mon 04 Jan 2027 12:07:00."
    )
    assert shelf.minutes(clock, 5) == [4, 5] and shelf.health() == "ok"


def test_a_part_that_is_out_of_reach_neither_stops_nor_slows_the_rest(shelf, fluxo, clock):
    shelf.names, shelf.before_page[2] = [*"ab"], [PartlyFailed("The top shelf is gone.")] * 9
    shelf.apply_all(EVERY_MINUTE)
    fluxo.work("looks")
    assert shelf.minutes(clock, 3) == [1, 2, 3] and (shelf.started(), shelf.health()) == ([*"ab"], "failing")


def test_items_stay_at_the_source_while_nothing_could_start(shelf, fluxo, clock):
    shelf.apply(**EVERY_MINUTE)
    fluxo.work("looks")
    shelf.names.append("a")
    shelf.apply(workflow(active=False), **EVERY_MINUTE)
    assert shelf.minutes(clock, 1) == [] and fluxo.api("POST", "triggers/shelf/fire").status_code == 409
    assert shelf.why(event="a").endswith("since none of its workflows is active.")
    shelf.apply(workflow(active=True), enabled=False, **EVERY_MINUTE)
    assert shelf.minutes(clock, 1) == [] and shelf.why(event="a").endswith("since the trigger is disabled.")
    fluxo.post("triggers/shelf/enable")
    assert shelf.minutes(clock, 1) == [1] and shelf.started() == ["a"]


def test_a_trigger_that_is_disabled_during_a_poll_stays_so_and_loses_nothing(shelf, fluxo):
    shelf.names, shelf.before_page[2] = [*"abc"], [lambda: fluxo.post("triggers/shelf/disable")]
    shelf.apply_all(EVERY_MINUTE)
    fluxo.work("looks")
    assert (shelf.statuses(), shelf.health(), fluxo.events()) == (["aborted"], "disabled", [])
    fluxo.post("triggers/shelf/enable")
    shelf.poll()
    assert shelf.started() == [*"abc"]


def test_start_now_polls_although_the_trigger_was_disabled_with_a_poll_waiting(shelf, fluxo):
    shelf.apply_all(EVERY_MINUTE)
    fluxo.post("triggers/shelf/disable")
    shelf.poll("a")
    assert shelf.statuses() == ["aborted", "succeeded"] and shelf.started() == ["a"]


def test_a_source_that_is_changed_during_a_poll_is_primed_right_after(shelf, fluxo):
    shelf.before_page[0] = [lambda: shelf.apply(**EVERY_MINUTE, **{"with": {"room": "attic"}})]
    shelf.apply(**EVERY_MINUTE)
    fluxo.work("looks")
    assert shelf.statuses() == ["aborted", "succeeded"] and shelf.state()["primed"]


def test_a_failed_poll_can_be_retried_and_a_running_one_aborted(shelf, fluxo):
    def abort():
        fluxo.post(f"trigger-runs/{fluxo.trigger_runs()[-1]['key']}/abort")

    shelf.apply_all()
    shelf.before_page = {0: [PollFailed("Unavailable.")], 2: [abort]}
    key = shelf.poll(*"abc")["key"]
    for _ in range(2):
        key = fluxo.post(f"trigger-runs/{key}/retry")["key"]
        fluxo.work("looks")
    assert shelf.statuses() == ["failed", "aborted", "succeeded"] and shelf.started() == [*"abc"]


def test_polls_that_found_nothing_are_kept_for_a_day(shelf, fluxo, clock):
    shelf.apply()
    shelf.before_page[1] = [None, PollFailed("Unavailable.")]
    first, found, _, failed = (shelf.poll(*new)["key"] for new in ("", "a", "", ""))
    clock.skip(hours=23)
    periodic.prune.run()
    assert len(fluxo.trigger_runs()) == 4
    clock.skip(hours=2)
    periodic.prune.run()
    assert [poll["key"] for poll in fluxo.trigger_runs()] == [first, found, failed]
