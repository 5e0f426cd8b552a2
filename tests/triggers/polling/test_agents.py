import pytest
from django.core.management import CommandError
from django.urls import reverse
from django.utils import timezone

from fluxo.core.models import Heartbeat
from fluxo.work import periodic
from tests.support.product import Product


def sign_of_life(name, *offers):
    Heartbeat(name, ["looks"], list(offers), timezone.now()).save()


def test_a_poll_waits_for_one_agent_that_meets_all_its_demands(shelf, fluxo):
    shelf.apply_all({"demands": ["office", "vpn"]})
    sign_of_life("desk:1", "office")
    poll = shelf.poll("a")
    fluxo.work("looks", offers=["office"])
    assert (poll["log"][0]["message"], shelf.health()) == ("No running agent offers vpn.", "waiting")
    assert shelf.why() == "Its poll waits for an agent. No running agent offers vpn."
    sign_of_life("gate:1", "vpn")
    periodic.sweep.run()
    assert shelf.why(event="a").endswith("No single running agent offers all of office, vpn.")
    assert shelf.statuses() == ["waiting"] and fluxo.api("POST", "triggers/shelf/test", {}).status_code == 409
    fluxo.work("looks", offers=["vpn", "office", "more"])
    assert (shelf.statuses(), shelf.started(), shelf.health()) == (["succeeded"], ["a"], "ok")


def test_an_agent_that_goes_away_is_missed_and_polls_do_not_pile_up(shelf, clock):
    sign_of_life("desk:1", "office")
    shelf.apply(demands="office", schedule={"every": "1m"})
    assert shelf.health() == "ok" and shelf.minutes(clock, 3) == []
    periodic.sweep.run()
    assert (shelf.statuses(), shelf.health()) == (["waiting"], "waiting")


def test_a_waiting_poll_can_be_retried_aborted_or_freed_by_an_edit(shelf, fluxo):
    shelf.apply(demands="office")
    retried = fluxo.post(f"trigger-runs/{shelf.poll()['key']}/retry")
    fluxo.post(f"trigger-runs/{retried['key']}/abort")
    assert shelf.health() == "ok"
    shelf.poll()
    shelf.apply()
    fluxo.work("looks")
    assert (shelf.statuses(), shelf.health()) == (["aborted", "aborted", "succeeded"], "ok")


def test_a_waiting_poll_ends_with_its_trigger(shelf, fluxo):
    shelf.apply(demands="office")
    shelf.poll()
    fluxo.apply("--prune", triggers={})
    periodic.sweep.run()
    assert shelf.statuses() == ["aborted"]


@pytest.mark.once
def test_the_console_lists_agents_and_the_own_triggers_that_need_them(shelf, fluxo, clock, tmp_path):
    shelf.apply(name="Post <room>", demands="vpn")
    viewer = fluxo.member("vic", "view")
    assert "fluxo agent --offers" in viewer.get(reverse("admin:agents")).text
    for name, offer in (("gate:1", "vpn"), ("desk:1", "office"), ("desk:2", "office")):
        clock.skip(minutes=5)
        sign_of_life(name, offer)
    sign_of_life("plain-worker:1")
    text = viewer.get(reverse("admin:agents")).text
    for shown in (
        "gate:1",
        "10\xa0minutes ago",
        "desk:2",
        "Post &lt;room&gt;",
        "No running agent offers vpn.",
    ):
        assert shown in text
    assert "desk:1" not in text and "plain-worker" not in text
    (other := Product(tmp_path, "other")).simple()
    assert "Post &lt;" not in other.member("mia", "view").get(reverse("admin:agents")).text


@pytest.mark.once
def test_the_command_refuses_what_could_never_work(fluxo):
    for arguments, said in [
        ((), "required"),
        (("--offers", ","), "Name what"),
        (("--offers", "office network"), "No trigger can demand"),
        (("--offers", "a", "--queues", "housekeeping"), "needs the queue looks"),
    ]:
        with pytest.raises(CommandError, match=said):
            fluxo.command("agent", *arguments)
