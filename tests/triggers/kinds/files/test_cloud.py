"""Drive and Dropbox through their real client code, against stand-ins that page, throttle and fail."""

import base64
from datetime import UTC, datetime

import pytest
from django.db import connection

from tests.support.providers import dropbox_error, google_error
from triggers.polling.store import Store

once = pytest.mark.once
CHANGES = {"drive": "v3/changes?", "dropbox": "list_folder"}
LISTING = {"drive": "v3/files?", "dropbox": "list_folder"}


def content(item):
    return base64.b64decode(item["content_base64"])


def test_52_files_with_one_timestamp_all_fire_although_page_two_fails_once(cloud, providers):
    cloud.store.page_size = 30
    cloud.prime()
    for number in range(52):
        cloud.store.write(f"in/{number:02}", modified=datetime(2026, 1, 1, tzinfo=UTC))
    providers.fail(CHANGES[cloud.store.kind], (503, {}), after=1)
    assert cloud.poll("failed") + cloud.poll() == [f"created in/{number:02}" for number in range(52)]
    assert cloud.fluxo.verdicts() == ["started"] * 52


@once
@pytest.mark.parametrize("fault", [None, (200, {})], ids=["hangs up", "another shape"])
def test_after_a_dead_cursor_only_real_changes_fire_and_half_a_listing_deletes_nothing(
    cloud, providers, fault
):
    cloud.store.page_size = 2
    for name in "abcdef":
        cloud.store.write(f"in/{name}")
    cloud.prime()
    cloud.store.delete("in/b")
    cloud.store.move("in/a", "in/z")
    cloud.store.write("in/e", b"other")
    cloud.store.expire_cursors()
    providers.fail(LISTING[cloud.store.kind], fault, after=2)
    assert cloud.poll("failed") == []
    assert "listed and compared anew" in cloud.log
    assert cloud.poll() == ["deleted in/b", "modified in/e", "moved in/a in/z"]


@once
def test_priming_that_breaks_off_goes_on_where_it_was_even_with_an_expired_page(cloud, providers):
    cloud.store.page_size = 2
    for number in range(9):
        cloud.store.write(f"in/{number}")
    cloud.apply()
    providers.fail(LISTING[cloud.store.kind], (500, {}), after=2)
    providers.fail(LISTING[cloud.store.kind], (500, {}), after=3)
    assert cloud.poll("failed") + cloud.poll("failed") == []
    cloud.store.expire_cursors()
    assert cloud.poll() == []
    assert cloud.fluxo.verdicts() == ["primed"] * 9


def test_an_unchanged_folder_costs_one_request_and_writes_nothing_to_the_snapshot(
    cloud, providers, monkeypatch
):
    for number in range(30):
        cloud.store.write(f"in/{number % 3}/{number}")
    cloud.prime(recursive=True)
    statements, write = [], Store.write

    def recording(execute, sql, *rest):
        statements.append(sql)
        return execute(sql, *rest)

    def recorded_write(store):
        with connection.execute_wrapper(recording):
            write(store)

    monkeypatch.setattr(Store, "write", recorded_write)
    providers.calls.clear()
    assert cloud.poll() == []
    assert (len(providers.calls), statements) == (1, [])

    cloud.store.write("in/0/new")
    assert cloud.poll() == ["created in/0/new"]
    assert statements


@once
def test_a_throttle_holds_off_the_schedule_and_a_revoked_credential_says_to_reconnect(cloud, providers):
    cloud.prime()
    cloud.apply(trigger={"schedule": {"every": "1s"}})
    cloud.store.write("in/a")
    throttles = {
        "drive": google_error(403, "userRateLimitExceeded"),
        "dropbox": dropbox_error(429, "too_many_requests", retry_after=7),
    }
    providers.fail(CHANGES[cloud.store.kind], throttles[cloud.store.kind])
    assert cloud.poll("failed") == []
    assert "No scheduled poll comes before" in cloud.log
    providers.expire_tokens()
    assert cloud.poll() == ["created in/a"]
    providers.revoke()
    cloud.poll("failed")
    assert "reconnect" in cloud.log.lower()


@once
def test_a_download_that_fails_once_loses_nothing_and_unwanted_files_are_not_fetched(cloud, providers):
    cloud.prime(include_content=True, extensions="txt")
    for name in ("a.txt", "b.txt", "c.bin", "d.txt"):
        cloud.store.write(f"in/{name}", name.encode())
    providers.fail({"drive": "alt=media", "dropbox": "download"}[cloud.store.kind], (503, {}), after=1)
    assert list(map(content, cloud.items("failed") + cloud.items())) == [b"a.txt", b"b.txt", b"d.txt"]
    assert sum("alt" in call.query or "download" in call.path for call in providers.calls) == 4


@once
def test_a_file_that_is_moved_and_edited_gives_both_changes(cloud):
    cloud.store.write("in/a")
    cloud.prime("")
    cloud.apply("", recursive=True)
    cloud.poll()
    cloud.store.move("in/a", "in/sub/b")
    cloud.store.write("in/sub/b", b"other")
    assert [(item["change"], item["name"]) for item in cloud.items()] == [("moved", "b"), ("modified", "b")]


@once
def test_a_folder_that_is_not_there_fails_by_name(cloud):
    cloud.apply(folders=["Invoices"])
    cloud.poll("failed")
    assert "Invoices" in cloud.log


# Dropbox


@once
def test_dropbox_ignores_case_and_a_file_that_replaces_a_folder_deletes_what_was_in_it(dropbox):
    store = dropbox.store
    store.write("in/Box/deep/a")
    dropbox.prime(folders=["IN/", "/in"], recursive=True)
    store.delete("in/Box")
    store.log.pop()  # Dropbox need only tell of the file
    store.write("in/box")
    assert dropbox.poll() == ["created in/box", "deleted in/Box/deep/a"]


@once
def test_dropbox_compares_a_folder_that_comes_back_and_gives_each_change_its_own_content(dropbox):
    store = dropbox.store
    store.write("in/kept")
    store.write("in/lost")
    dropbox.prime(include_content=True, max_items=1)
    store.move("in", "away")
    assert dropbox.poll("failed") == []
    store.delete("away/lost")
    store.write("away/new", b"first")
    store.write("away/notes.paper")
    store.move("away", "in")
    assert dropbox.poll() == ["deleted in/lost"]
    store.write("in/new", b"second")
    first, paper, second = dropbox.items() + dropbox.items() + dropbox.items()
    assert (content(first), content(second)) == (b"first", b"second")
    assert paper["content_omitted"] == "This kind of file has no content."


# Drive


@once
def test_drive_takes_a_pasted_url_and_renaming_that_folder_moves_nothing(drive):
    drive.store.write("in/sub/a")
    url = f"https://drive.google.com/drive/u/0/folders/{drive.store.name('in')}?usp=sharing"
    drive.prime(folders=url, recursive=True)
    drive.store.move("in", "elsewhere/inbox")
    assert drive.poll() == []
    drive.store.move("elsewhere/inbox/sub", "elsewhere/inbox/2027")
    assert drive.poll() == ["moved inbox/sub/a inbox/2027/a"]


@once
def test_drive_follows_a_shared_drive_by_its_own_log(drive):
    drive.store.trashes = False
    drive.store.write("shared/team/a")
    drive.store.write("in/b")
    drive.prime("in", "shared/team")
    drive.store.write("shared/team/new")
    drive.store.move("in/b", "shared/team/b")
    assert drive.poll() == ["created team/new", "moved in/b team/b"]
    drive.store.move("shared/team/b", "in/b")
    drive.store.delete("shared/team/a")
    assert drive.poll() == ["deleted team/a", "moved team/b in/b"]


@once
def test_drive_follows_a_folder_of_a_shared_drive_without_being_its_member(drive):
    drive.store.write("shared/team/a")
    drive.prime("shared/team")
    drive.store.is_member = False
    for name in "bc":
        drive.store.write(f"shared/team/{name}")
        assert drive.poll() == [f"created team/{name}"]


@once
def test_drive_believes_no_deletion_until_it_has_seen_that_the_folder_is_there(drive):
    drive.store.write("in/a")
    drive.prime()
    before = dict(drive.store.nodes)
    drive.store.delete("in")
    drive.store.log.pop()  # the folder's own entry is late
    assert drive.poll("failed") == []
    for node in before.values():
        drive.store.nodes[node.path] = node
        drive.store.written(node)
    drive.store.write("in/b")
    assert drive.poll() == ["created in/b"]


@once
def test_drive_deletes_nothing_on_an_incomplete_search(drive, providers):
    drive.store.write("in/a")
    drive.prime()
    drive.store.expire_cursors()
    providers.fail("v3/files?", (200, {"files": [], "incompleteSearch": True}))
    assert drive.poll("failed") + drive.poll() == []


@once
def test_drive_exports_its_own_documents_and_says_why_content_is_missing(drive, providers):
    drive.prime(include_content=True, max_content_size=100, max_items=3)
    for name, kind in [("Plan", "document"), ("Huge", "spreadsheet"), ("Link", "shortcut")]:
        drive.store.write(f"in/{name}", b"words", mime_type=f"application/vnd.google-apps.{kind}")
    drive.store.write("in/grows")
    drive.store.write("in/goes")
    providers.fail("/export", google_error(403, "exportSizeLimitExceeded"), after=1)
    plan, huge, link = drive.items()
    assert (content(plan), plan["content_type"]) == (b"application/pdf:words", "application/pdf")
    assert "10 MB" in huge["content_omitted"]
    assert "no content" in link["content_omitted"]

    drive.store.write("in/grows", b"x" * 200_000)
    drive.store.delete("in/goes")
    grows, goes, _ = drive.items()
    assert "max_content_size" in grows["content_omitted"]
    assert "was gone" in goes["content_omitted"]
