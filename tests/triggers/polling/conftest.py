import pytest

from tests.support.documents import workflow
from triggers.polling.kind import PollingKind
from triggers.polling.source import Found, Page, PollSettings, Source
from triggers.spec.kinds import kinds


class Shelf:
    """A source whose items are names, listed two to a page. A test puts faults in its way."""

    def __init__(self, fluxo):
        self.fluxo, self.names, self.loaded, self.polls = fluxo, [], [], 0
        self.before_page, self.before_load = {}, {}  # by position and by name: what happens first, in turn

    def apply(self, flow=None, **trigger):
        routes = [{"workflow": "flow", "parameter": "Data"}]
        definition = {"kind": "shelf", "environment": "Production", "routes": routes, **trigger}
        self.fluxo.apply(workflows={"flow": flow or workflow()}, triggers={"shelf": definition})

    def apply_all(self, trigger=(), **settings):
        """A trigger that does not prime."""
        self.apply(**{"with": {"start": "all", **settings}}, **dict(trigger))

    def poll(self, *new):
        self.names += new
        key = self.fluxo.post("triggers/shelf/fire")["key"]
        self.fluxo.work("looks")
        return self.fluxo.get(f"trigger-runs/{key}")

    def started(self):
        return [event["id"] for event in self.fluxo.events(verdict="started")]

    def state(self):
        return self.fluxo.get("triggers/shelf/state")

    def why(self, **question):
        return self.fluxo.get("triggers/shelf/explain", **question)["summary"]

    def statuses(self):
        return [poll["status"] for poll in self.fluxo.trigger_runs()]

    def minutes(self, clock, count):
        """Let time pass, and return the minutes in which there was a poll."""
        polled = []
        for minute in range(1, count + 1):
            before = self.polls
            clock.live(minutes=1)
            self.fluxo.tick()
            self.fluxo.work("looks")
            polled += [minute] * (self.polls - before)
        return polled

    def health(self):
        return self.fluxo.get("triggers/shelf")["health"]


def _meet(faults):
    fault = faults.pop(0) if faults else None
    if isinstance(fault, BaseException):
        raise fault
    if fault:
        fault()


@pytest.fixture
def shelf(fluxo, monkeypatch):
    shelf = Shelf(fluxo)

    class ShelfSource(Source):
        def pages(self):
            shelf.polls += 1
            for at in range(self.poll.cursor.get("at", 0), len(shelf.names) + 1, 2):
                names = shelf.names[at : at + 2]
                for name in names:
                    self.poll.store.put(name)
                _meet(shelf.before_page.get(at))
                yield Page([Found(name, {"name": name}, ref=name) for name in names], {"at": at + len(names)})

        def load(self, found):
            _meet(shelf.before_load.get(found.ref))
            shelf.loaded.append(found.ref)
            return {"name": found.ref, "letters": list(found.ref)}

    class ShelfKind(PollingKind):
        name, label, description, Source = "shelf", "Shelf", "Names on a shelf.", ShelfSource
        credential_types = ("secret",)

        class Settings(PollSettings):
            room: str = "hall"
            prefix: str = ""

        def needs_credential(self, settings):
            return False

        def watches(self, plan):
            return plan.settings.room

        def why_unwanted(self, plan, item):
            return None if item["name"].startswith(plan.settings.prefix) else "it has another prefix"

    monkeypatch.setitem(kinds._entries, "shelf", ShelfKind())
    return shelf
