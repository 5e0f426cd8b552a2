import base64
import os
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from django.core.management import CommandError

from tests.support.servers import wait_until
from triggers.kinds.files import folder

once = pytest.mark.once


@once
def test_a_file_that_is_still_being_written_waits_and_then_fires_once_with_all_of_it(disk, disk_clock):
    disk.prime(include_content=True, quiet_for="1m")
    disk_clock.ahead = 0
    for content in (b"half", b"half and the rest"):
        disk.store.write("in/upload", content, modified=datetime(2001, 1, 1, tzinfo=UTC))
        assert disk.poll() == []
    assert "Still being written" in disk.log
    disk_clock.ahead = 61
    (item,) = disk.items()
    assert (item["change"], base64.b64decode(item["content_base64"])) == ("created", b"half and the rest")


@once
def test_a_poll_stays_for_a_fresh_file_but_not_for_one_that_grows(disk, monkeypatch):
    disk.prime(quiet_for="1s")
    disk.store.write("in/done")
    disk.store.write("in/growing")
    growing = disk.store.root / "in/growing"
    now = written = growing.stat().st_ctime

    def sleep(seconds):
        nonlocal now
        now += seconds
        wait_until(lambda: growing.write_bytes(b"more") and growing.stat().st_ctime > written)

    monkeypatch.setattr(folder, "time", SimpleNamespace(time=lambda: now, sleep=sleep))
    assert disk.poll() == ["created in/done"]


@once
def test_a_move_that_has_to_wait_is_no_deletion(disk, disk_clock):
    disk.store.write("in/a")
    disk.prime(quiet_for="1m")
    disk_clock.ahead = 0
    disk.store.move("in/a", "in/b")
    assert disk.poll() == []
    disk_clock.ahead = 61
    assert disk.poll() == ["moved in/a in/b"]


@once
def test_the_ways_in_which_programs_save_files(disk):
    store = disk.store
    for name in ("report.csv", "upload.csv.part", "touched.csv"):
        store.write(f"in/{name}")
    disk.prime(extensions=[".CSV"])
    store.write("in/.tmp", b"saved by an editor")
    store.move("in/.tmp", "in/report.csv")
    store.move("in/upload.csv.part", "in/upload.csv")
    (store.root / "in/touched.csv").chmod(0o600)
    os.link(store.root / "in/touched.csv", store.root / "in/twin.csv")
    assert disk.poll() == [
        "created in/twin.csv",
        "created in/upload.csv.part in/upload.csv",
        "modified in/report.csv",
    ]


def test_odd_names_fire_once_and_a_pipe_is_no_file(disk):
    disk.prime(include_content=True)
    for name in (b"caf\xe9", b"caf\xe8", b"two\nlines {Env.x}"):
        disk.store.write(f"in/{os.fsdecode(name)}", name)
    os.mkfifo(disk.store.root / "in/pipe")
    assert [(item["name"], base64.b64decode(item["content_base64"])) for item in disk.items()] == [
        ("caf\ufffd", b"caf\xe9"),
        ("caf\ufffd", b"caf\xe8"),
        ("two\nlines {Env.x}", b"two\nlines {Env.x}"),
    ]
    assert disk.poll() == []


@once
def test_links_are_followed_once_and_only_within_the_roots(disk, tmp_path):
    root, outside = disk.store.root, tmp_path / "root-private"
    outside.mkdir()
    (outside / "private").write_text("private")
    disk.store.make_folder("elsewhere")
    links = {"out": outside, "file": outside / "private", "loop": root / "in", "ok": root / "elsewhere"}
    for name, target in (links | {"ok2": root / "elsewhere", "self": "self", "again": "b"}).items():
        (root / "in" / name).symlink_to(target)
    disk.apply(recursive=True, start="all")
    disk.store.write("elsewhere/a")
    disk.store.write("in/b")
    assert disk.poll() == ["created in/b", "created in/ok/a"]
    assert "outside FLUXO_FOLDER_ROOTS" in disk.log

    disk.store.delete("elsewhere")
    assert disk.poll() == []

    for path in ("in/out", "../root-private"):
        with pytest.raises(CommandError, match="FLUXO_FOLDER_ROOTS"):
            disk.apply(path)


@once
def test_a_link_that_is_put_in_later_does_not_lead_out_of_the_roots(disk, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "b").write_text("private")
    disk.prime(include_content=True, max_items=1)
    disk.store.write("in/a")
    disk.store.write("in/b")
    assert disk.poll() == ["created in/a"]
    disk.store.delete("in/b")
    (disk.store.root / "in/b").symlink_to(outside / "b")
    (item,) = disk.items()
    assert item["content_base64"] is None
    assert "outside FLUXO_FOLDER_ROOTS" in item["content_omitted"]

    disk.store.delete("in")
    (disk.store.root / "in").symlink_to(outside)
    assert disk.poll("failed") == []
    assert "FLUXO_FOLDER_ROOTS" in disk.log


@once
def test_a_folder_that_comes_back_is_compared_also_when_it_is_named_by_a_link(disk):
    disk.store.write("in/a")
    (link := disk.store.root / "link").symlink_to("in")
    disk.prime("link")
    link.unlink()
    assert disk.poll("failed") == []
    disk.store.write("in/b")
    link.symlink_to("in")
    assert disk.poll() == ["created in/b"]


@once
def test_an_unmounted_disk_or_an_unreadable_subfolder_deletes_nothing(disk, monkeypatch):
    disk.store.write("in/sub/a")
    disk.prime(recursive=True)
    scandir, stat = os.scandir, folder.Path.stat

    def refusing(path):
        if str(path).endswith("/sub/"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        assert disk.poll() == []
        assert "Permission denied" in disk.log

    disk.store.delete("in/sub")
    with monkeypatch.context() as patch:
        on_another_disk = lambda path, **more: os.stat_result((*stat(path, **more)[:2], 0, *[0] * 7))  # noqa: E731
        patch.setattr(folder.Path, "stat", on_another_disk)
        assert disk.poll("failed") == []
        assert "not mounted" in disk.log
    assert disk.poll() == ["deleted in/sub/a"]


@once
def test_filters_say_why_they_drop_a_file(disk):
    wanted = {
        "change": "created",
        "name": "Re\u0301sume\u0301-1.TAR.GZ",
        "mime_type": "image/png",
        "size": 1024,
    }
    filters = {"pattern": "résumé-*", "extensions": ["*.tar.gz"], "mime_types": "Image/*"}
    disk.apply(changes="created", min_size="1KB", max_size=2000, **filters)
    reasons = {
        "the file was moved": {"change": "moved"},
        "does not match": {"name": "other.tar.gz"},
        "none of the extensions": {"name": "résumé-1.gz"},
        "its type text/plain": {"mime_type": "text/plain"},
        "below min_size": {"size": 1023},
        "above max_size": {"size": 2001},
    }
    for reason, different in reasons.items():
        assert reason in disk.fluxo.post("triggers/files/test", {"item": wanted | different})["reason"]
    assert disk.fluxo.post("triggers/files/test", {"item": wanted})["verdict"] == "started"


@once
def test_settings_that_could_never_work_are_refused(disk):
    mistakes = {
        "full path": {"folders": ["inbox"]},
        "name alone": {"pattern": "sub/*.pdf"},
        "as a list": {"extensions": "pdf, docx"},
        "MIME types": {"mime_types": ["pdf"]},
        "no file could fit": {"min_size": "2MB", "max_size": "1MB"},
        "100MB at most": {"max_content_size": "1GB"},
    }
    for message, settings in mistakes.items():
        with pytest.raises(CommandError, match=message):
            disk.apply(**settings)
