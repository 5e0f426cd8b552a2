import pytest
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from fluxo.console.operations import page_of
from tests.support.product import Product
from triggers.models import Trigger
from triggers.sdk import PollFailed, Reconnect

RESET = "/admin/looks/shelf/reset/"


@pytest.mark.once
def test_the_triggers_page_shows_its_state_as_text_and_hides_empty_polls(shelf, fluxo):
    shelf.apply_all()
    shelf.before_page[1] = [None, Reconnect("Revoked.")]
    found, empty, failed = (shelf.poll(*new)["key"] for new in (["<img src=x>"], [], []))
    url, viewer = page_of(Trigger.objects.get()), fluxo.member("vic", "view")
    text = viewer.get(url).text
    for shown in (
        "<code>&lt;img src=x&gt;</code>",
        "&quot;at&quot;: 1",
        "1; this is unlikely to pass by itself",
    ):
        assert shown in text
    assert RESET not in text and RESET in fluxo.member("ann", "manage").get(url).text
    listed = viewer.get("/admin/triggers/triggerrun/").text
    assert [key in listed for key in (found, empty, failed)] == [True, False, True]


def test_a_reset_drops_what_waits_and_primes_anew(shelf, fluxo):
    shelf.apply(**{"with": {"max_items": 1}})
    shelf.poll()
    shelf.poll("a", "b")
    admin = fluxo.member("ann", "manage")
    assert "will be dropped: 1" in admin.get(RESET).text and shelf.state()["waiting"] == 1
    assert "Not yet: use Start now" in admin.post(RESET, follow=True).text
    assert fluxo.trigger_runs()[-1]["log"][0]["message"].startswith("The state was reset by ann.")
    shelf.poll("c")
    shelf.poll("d")
    assert shelf.started() == ["a", "d"]


def test_a_reset_ends_a_running_poll_and_makes_no_old_item_new(shelf, fluxo):
    shelf.apply_all()
    shelf.poll("a")
    shelf.before_page[1] = [lambda: fluxo.post("triggers/shelf/reset")]
    assert shelf.poll("b")["status"] == "aborted" and shelf.state()["cursor"] == {}
    shelf.poll()
    assert fluxo.verdicts() == ["started", "duplicate", "started"]


@pytest.mark.once
def test_only_a_manager_of_the_organization_may_reset(shelf, fluxo, tmp_path):
    shelf.apply()
    shelf.poll("a")
    (other := Product(tmp_path, "other")).simple()
    assert fluxo.member("olga", "operate").post(RESET).status_code == 403
    assert other.member("mia", "manage").post(RESET).status_code == 404
    token = fluxo.command("token", "acme", "--role", "operate").strip()
    assert fluxo.api("POST", "triggers/shelf/reset", token=token).status_code == 403
    assert other.api("POST", "triggers/hook/reset").status_code == 409
    assert shelf.state()["cursor"] == {"at": 1}


def test_metrics_tell_of_poll_time_failures_and_what_waits(shelf, fluxo, tmp_path):
    def samples(token):
        text = Client().get("/metrics", headers={"Authorization": f"Bearer {token}"}).text
        return {
            sample.name: sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.labels.get("trigger") == "shelf" or sample.labels.get("queue") == "looks"
        }

    shelf.apply_all(max_items=1)
    shelf.poll(*"abc")
    shelf.before_page[3] = [PollFailed("Unavailable.")]
    shelf.poll()
    fluxo.post("triggers/shelf/fire")
    own = samples(fluxo.token)
    names = ("look_seconds_count", "look_failures", "waiting_items", "backlog")
    assert [own[f"fluxo_{name}"] for name in names] == [2, 1, 2, 1]
    assert own["fluxo_look_seconds_sum"] > 0 and own["fluxo_lag_seconds"] > 0
    (other := Product(tmp_path, "other")).simple()
    assert not any(samples(other.token).values())
