"""Gmail and Graph, against stand-ins whose pages hold three messages."""

import time

import pytest

from tests.support.mailboxes import letter
from tests.support.providers import google_error, graph_error


def test_a_poll_that_fails_halfway_loses_and_repeats_nothing(cloud, providers):
    cloud.primed()
    providers.fail(cloud.box.listing, (503, b""), after=1)
    assert cloud.poll(*"abcdefg")["status"] == "failed"
    providers.fail(cloud.box.fetching, None, after=2)
    assert cloud.poll()["status"] == "failed"
    assert cloud.started() == list("ab")
    cloud.poll()
    assert cloud.started() == list("abcdefg")
    assert len(cloud.fluxo.events()) == 7


def test_an_expired_cursor_is_recovered_from_without_trusting_dates(cloud, providers):
    cloud.add(*"1234")
    cloud.primed()
    cloud.poll("a")
    cloud.add("late", received=time.time() - 400 * 86400)
    cloud.add(*"bcde")
    cloud.box.expire_cursors()
    providers.fail("/messages?" if cloud.kind == "gmail" else "skiptoken", (500, b""), after=1)
    assert "has expired" in cloud.poll()["log"]
    cloud.poll()
    cloud.poll("f")
    assert cloud.started() == ["a", "late", *"bcdef"]
    assert len(cloud.fluxo.events()) == 11


@pytest.mark.once
def test_mail_that_comes_while_priming_is_cut_short_is_new(cloud, providers):
    cloud.add(*"12345", received=time.time() - 60)
    cloud.apply()
    providers.fail("pageToken" if cloud.kind == "gmail" else "skiptoken", (500, b""))
    assert cloud.poll()["status"] == "failed"
    providers.fail("pageToken", google_error(400, "invalidArgument", "Invalid pageToken"))
    cloud.poll("new")
    cloud.poll()
    assert cloud.fluxo.verdicts() == ["primed"] * 5 + ["started"]


@pytest.mark.once
def test_a_throttle_is_waited_out(cloud, providers, clock):
    cloud.primed(trigger={"schedule": {"every": "1m"}})
    providers.fail(cloud.box.fetching, cloud.box.throttle)
    assert "slow down" in cloud.poll("a")["log"]
    for minutes, started in [(9, []), (2, ["a"])]:
        clock.live(minutes=minutes)
        cloud.fluxo.tick()
        cloud.fluxo.work("looks")
        assert cloud.started() == started


@pytest.mark.once
def test_a_message_moved_in_fires_and_other_changes_do_not(cloud, providers):
    cloud.add("old")
    cloud.primed()
    cloud.add(*"1234", "filed", folder="Archive 2027")
    cloud.box.mark_read("old")
    cloud.box.move("old", "Archive 2027")
    cloud.box.move("old", "INBOX")
    cloud.box.move("filed", "INBOX")
    cloud.poll()
    assert cloud.fluxo.verdicts() == ["primed", "started"] and cloud.started() == ["filed"]
    providers.calls.clear()
    cloud.poll()
    assert len(providers.calls) == 1


@pytest.mark.once
def test_a_revoked_credential_says_to_reconnect_and_a_new_token_keeps_the_state(cloud, providers):
    cloud.primed()
    providers.expire_tokens()
    cloud.poll("a")
    providers.revoke()
    assert 'Reconnect the credential "box"' in cloud.poll("b")["log"]
    assert cloud.health() == "failing"
    cloud.credential = cloud.box.credential()
    cloud.apply()
    cloud.poll()
    assert (cloud.started(), cloud.health()) == (["a", "b"], "ok")


@pytest.mark.once
def test_gmail_applies_a_query_and_waits_for_a_search_that_lags(gmail, providers):
    gmail.credential = providers.service_account(account="office@example.com")
    gmail.primed(query="invoice")
    gmail.add(*(letter(subject, body="invoice") for subject in ("hit", "slow", "draft")), "miss")
    gmail.box.unindexed.add(gmail.box.find("slow").id)
    gmail.box.drafts.add(gmail.box.find("draft").id)
    gmail.poll()
    assert gmail.started() == ["hit"]
    gmail.box.unindexed.clear()
    gmail.poll()
    gmail.poll()
    assert gmail.started() == ["hit", "slow"]
    assert gmail.reasons() == [
        "Not started: it is a draft.",
        "Not started: the search invoice does not find it.",
    ]
    assert (providers.grants[0]["sub"], len(providers.grants)) == ("office@example.com", 1)


@pytest.mark.once
def test_graph_reads_a_nested_folder_as_an_app_and_resyncs_on_a_400(graph, providers):
    graph.credential = providers.app_only()
    graph.add("old", folder="INBOX/Invoices")
    graph.primed(folder="Inbox/invoices")
    graph.add("new", folder="INBOX/Invoices")
    graph.box.expired = graph_error(400, "syncStateNotFound")
    graph.box.expire_cursors()
    graph.poll()
    assert graph.started() == ["new"]
    assert all(call.path.startswith("/v1.0/users/office@example.com/") for call in providers.calls)


@pytest.mark.once
def test_graph_follows_no_link_to_another_host(graph, providers):
    graph.apply()
    providers.fail("/delta", (200, {"value": [], "@odata.nextLink": "https://elsewhere.test/next"}))
    assert "is not sent to elsewhere.test" in graph.poll()["log"]
    assert len(providers.calls) == 1


@pytest.mark.once
@pytest.mark.parametrize("history_has_labels", [True, False])
def test_an_own_reply_in_a_thread_of_the_label_fires_only_once_it_has_the_label(gmail, history_has_labels):
    gmail.box.history_has_labels, gmail.box.page_size = history_has_labels, 20
    gmail.primed()
    gmail.add("question", "archived at once")
    gmail.box.move("archived at once", "Archive")
    gmail.add("reply", folder="SENT")
    gmail.box.in_every_thread.add(gmail.box.find("reply").id)
    gmail.poll()
    assert gmail.started() == ["question", "archived at once"]
    gmail.box.move("reply", "INBOX")
    gmail.poll()
    assert gmail.started()[2:] == ["reply"]
