import time
from types import SimpleNamespace

import pytest

from tests.support import file_stores
from tests.support.documents import workflow
from tests.support.providers import providers  # noqa: F401
from triggers.kinds.files import folder


class Watch:
    """The trigger `files` on one store, which has the empty folder `in`."""

    def __init__(self, fluxo, store):
        self.fluxo, self.store, self._told = fluxo, store, 0
        self._credentials = {"account": store.credential} if store.credential else {}
        store.make_folder("in")

    def apply(self, *paths, trigger=(), **settings):
        definition = {
            "kind": self.store.kind,
            "environment": "Production",
            "routes": [{"workflow": "flow", "parameter": "Data"}],
            "with": {"folders": [self.store.name(each) for each in paths or ["in"]]} | settings,
            **({"credential": "account"} if self._credentials else {}),
            **dict(trigger),
        }
        flow = workflow(parameters={"Data": {"type": "FileChange"}})
        self.fluxo.apply(
            credentials=self._credentials, workflows={"flow": flow}, triggers={"files": definition}
        )

    def prime(self, *paths, **settings):
        self.apply(*paths, **settings)
        assert self.poll() == []

    def items(self, status="succeeded"):
        """Polls, and gives the items that started a run since the last time."""
        key = self.fluxo.post("triggers/files/fire")["key"]
        self.fluxo.work("looks")
        self.trigger_run = self.fluxo.get(f"trigger-runs/{key}")
        assert status in (None, self.trigger_run["status"]), self.log
        started = self.fluxo.events(verdict="started")
        new, self._told = started[self._told :], len(started)
        return [event["item"] for event in new]

    def poll(self, status="succeeded"):
        """The same as sorted lines, such as "created in/a.txt" and "moved in/a.txt in/b.txt"."""
        words = ((item["change"], item["old_path"], item["path"]) for item in self.items(status))
        return sorted(
            " ".join(filter(None, line)).replace(f" {self.store.shown('x')[:-1]}", " ") for line in words
        )

    @property
    def log(self):
        return str(self.trigger_run["log"])


@pytest.fixture
def disk_clock(monkeypatch):
    """The time by which files are judged quiet: an hour on, unless a test sets `ahead`."""
    clock = SimpleNamespace(ahead=3600)

    def sleep(seconds):
        clock.ahead += seconds

    monkeypatch.setattr(folder, "time", SimpleNamespace(time=lambda: time.time() + clock.ahead, sleep=sleep))
    return clock


@pytest.fixture
def disk(fluxo, tmp_path, settings, disk_clock):
    settings.FLUXO_FOLDER_ROOTS = [root := tmp_path.resolve() / "root"]
    return Watch(fluxo, file_stores.Disk(root))


@pytest.fixture
def drive(fluxo, providers):  # noqa: F811
    return Watch(fluxo, file_stores.Drive(providers))


@pytest.fixture
def dropbox(fluxo, providers):  # noqa: F811
    return Watch(fluxo, file_stores.Dropbox(providers))


@pytest.fixture(params=["disk", "drive", "dropbox"])
def watch(request, transactional_db):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["drive", "dropbox"])
def cloud(request, transactional_db):
    return request.getfixturevalue(request.param)
