"""Work that the release leaves in flight, and what must become of it after the upgrade.

To add a scenario, derive from `Scenario` and list it in `SCENARIOS`. All of them share one installation,
so each names its trigger, its workflow and its paths at the receiver after its `slug`.
"""

import re
import threading
from datetime import UTC, datetime, timedelta

from tests.support.documents import webhook, workflow
from tests.support.servers import wait_until
from tests.support.visitor import Visitor


class Scenario:
    """The test calls `definitions`, `begin`, `without_a_worker`, `go_on` and `check`, in this order."""

    slug: str

    def __init__(self, stack, receiver):
        self.stack, self.receiver = stack, receiver
        self.upgraded = threading.Event()

    def definitions(self):
        """Return the sections of the file that the release applies."""
        return self.hook(self.send("done"))

    def begin(self):
        """Make work while all of the release runs, and wait until it is in flight."""

    def without_a_worker(self):
        """Make work that the release's web server stores and no worker of the release sees."""

    def go_on(self):
        """Act as a user after the upgrade."""

    def check(self):
        """Wait for the work to end, and assert that it was done once."""
        raise NotImplementedError

    def respond(self, name):
        """Give the receiver's reply for the path of this name, or None to hang up."""
        return 200, {"from": name}

    def hook(self, *steps, on_failure=(), **trigger):
        return {
            "workflows": {self.slug: workflow(*steps, on_failure=list(on_failure))},
            "triggers": {self.slug: webhook(self.slug, **trigger)},
        }

    def url(self, name):
        return f"{self.receiver.url}/{self.slug}/{name}"

    def send(self, name, body="{Data}"):
        settings = {"url": self.url(name), "json": body, "timeout": "5m"}
        return {"name": name, "action": "http", "retries": {"for": "1h"}, "with": settings}

    def call(self, data, id=None):
        response = self.stack.call(data, self.slug, id=id)
        assert response.status == 200, response.data
        return response.json()

    def hang_until_upgraded(self):
        while not (self.upgraded.is_set() or self.receiver.closing.wait(0.05)):
            pass

    def received(self, name):
        return [each for each in self.receiver.requests if each.path == f"/{self.slug}/{name}"]

    def bodies(self, name):
        return [each.json for each in self.received(name)]

    def all(self, route):
        return self.stack.all(f"{route}?trigger={self.slug}")

    def wait_for_runs(self, *statuses):
        def reached():
            return tuple(run["status"] for run in self.all("runs")) == statuses

        wait_until(reached, f"the runs of {self.slug} to be {statuses}", timeout=120)


class Repeated(Scenario):
    """The release calls `again` in vain, and the checkout calls it once more, under the same key."""

    def respond(self, name):
        return (503, {}) if name == "again" and not self.upgraded.is_set() else super().respond(name)

    def without_a_worker(self):
        self.attempts_before = len(self.received("again"))

    def assert_repeated_once(self):
        keys = [each.headers["Idempotency-Key"] for each in self.received("again")]
        assert len(keys) == self.attempts_before + 1 > 1
        assert len(set(keys)) == 1 and keys[0]


class RunBackingOff(Repeated):
    slug = "backing-off"

    def definitions(self):
        steps = self.send("first"), self.send("again"), self.send("last", "{Steps.first.json}")
        return self.hook(*steps)

    def begin(self):
        self.call({"n": 1})
        self.wait_for_runs("waiting")

    def check(self):
        self.wait_for_runs("succeeded")
        self.assert_repeated_once()
        assert (self.bodies("first"), self.bodies("last")) == ([{"n": 1}], [{"from": "first"}])


class FailureStepBackingOff(Repeated):
    slug = "on-failure"

    def definitions(self):
        return self.hook(self.send("refused"), on_failure=[self.send("again", "{Run.error.step}")])

    def respond(self, name):
        return (400, {}) if name == "refused" else super().respond(name)

    def begin(self):
        self.call({})
        wait_until(lambda: self.received("again"), "the step on failure")

    def check(self):
        self.wait_for_runs("failed")
        self.assert_repeated_once()
        assert len(self.received("refused")) == 1 and self.bodies("again")[-1] == "refused"


class CallUnderWay(Repeated):
    slug = "under-way"

    def definitions(self):
        return self.hook(self.send("again"))

    def respond(self, name):
        return super().respond(name) if self.upgraded.is_set() else self.hang_until_upgraded()

    def begin(self):
        self.call({})
        wait_until(lambda: self.received("again"), "the call")

    def check(self):
        self.wait_for_runs("succeeded")
        self.assert_repeated_once()


class FailedRun(Scenario):
    """It opens as it was, and a retry goes on at its failed step, under the same key."""

    slug = "failed"

    def definitions(self):
        skipped = self.send("skipped") | {"when": "false"}
        last = self.send("last", ["{Steps.first.json.from}", "{Steps.skipped.skipped}"])
        return self.hook(
            self.send("first"), skipped, self.send("refused"), last, on_failure=[self.send("tell")]
        )

    def respond(self, name):
        return (400, {}) if name == "refused" and not self.upgraded.is_set() else super().respond(name)

    def begin(self):
        self.call({})
        self.wait_for_runs("failed")
        [self.before] = self.all("runs")

    def go_on(self):
        [run] = self.all("runs")
        assert {name: run[name] for name in self.before} == self.before
        self.stack.api("POST", f"runs/{run['key']}/retry")

    def check(self):
        self.wait_for_runs("succeeded")
        first, second = (each.headers["Idempotency-Key"] for each in self.received("refused"))
        assert first == second and self.bodies("last") == [["first", True]]
        assert len(self.received("first")) == len(self.received("tell")) == 1
        attempts = self.stack.api("GET", f"runs/{self.before['key']}/attempts?step=refused")["results"]
        assert [(each["attempt"], each["status"]) for each in attempts] == [(1, "failed"), (2, "succeeded")]


class RunsThatWait(Scenario):
    """One wait ends around the upgrade. The other is not cut short by it, and can be cancelled."""

    slug = "waits"

    def definitions(self):
        rest = {"name": "rest", "action": "wait", "with": {"until": "{Data}"}}
        return self.hook(rest, self.send("done"))

    def begin(self):
        self.call("2999-01-01")
        self.wait_for_runs("waiting")
        self.call((datetime.now(UTC) + timedelta(seconds=6)).isoformat())
        wait_until(lambda: self.all("runs")[1]["steps"], "the second wait")

    def check(self):
        self.wait_for_runs("waiting", "succeeded")
        cancelled = self.stack.api("POST", f"runs/{self.all('runs')[0]['key']}/cancel")
        assert [step["status"] for step in cancelled["steps"]] == ["cancelled"]
        assert len({each.headers["Idempotency-Key"] for each in self.received("done")}) == 1


class QueuedRun(Scenario):
    slug = "queued"

    def without_a_worker(self):
        self.call({"n": 1})
        self.wait_for_runs("queued")

    def check(self):
        self.wait_for_runs("succeeded")
        assert self.bodies("done") == [{"n": 1}]


class HeldRunThatComesDue(Scenario):
    slug = "due"

    def definitions(self):
        return self.hook(self.send("done"), delay="1s")

    def without_a_worker(self):
        self.call({"n": 1})
        assert [event["verdict"] for event in self.all("events")] == ["held"]

    def check(self):
        self.wait_for_runs("succeeded")
        assert self.bodies("done") == [{"n": 1}]


class HeldRunThatIsNotDue(Scenario):
    """It stays held, keeps the limit that it reserved, and can be started early."""

    slug = "not-due"

    def definitions(self):
        return self.hook(self.send("done"), delay="7d", frequency="once")

    def begin(self):
        self.call({"n": 1})

    def check(self):
        self.call({"n": 2})
        held, second = self.all("events")
        assert (held["verdict"], second["verdict"], self.all("runs")) == ("held", "limited", [])
        self.stack.api("POST", f"events/{held['key']}/start")
        self.wait_for_runs("succeeded")
        assert self.bodies("done") == [{"n": 1}]


class WaitingApproval(Scenario):
    slug = "approval"
    # No command adds a member. The release runs this, so it names the release's modules.
    _ADD_APPROVER = """
from django.contrib.auth.models import User
from fluxo.core.models import Group, Member
group = Group.objects.get(slug="Approvers")
user = User.objects.create_user("ann", password="her password")
Member.objects.create(organization=group.organization, user=user).groups.add(group)
"""

    def definitions(self):
        review = {"name": "review", "action": "approval", "with": {"group": "Approvers", "question": "Pay?"}}
        steps = self.send("first"), review, self.send("done", ["{Steps.review.outcome}", "{Steps.review.by}"])
        return self.hook(*steps) | {"groups": {"Approvers": {}}}

    def begin(self):
        self.stack.run("shell", "-c", self._ADD_APPROVER)
        self.call({})
        self.wait_for_runs("waiting")
        approver = Visitor(self.stack, "ann", "her password")
        [self.link] = set(re.findall(r'href="(/approvals/[^"]+)"', approver.get("/approvals")))

    def go_on(self):
        assert [run["status"] for run in self.all("runs")] == ["waiting"]
        approver = Visitor(self.stack, "ann", "her password")
        assert self.link in approver.get("/approvals")
        approver.post(self.link, outcome="approved")

    def check(self):
        self.wait_for_runs("succeeded")
        assert (len(self.received("first")), self.bodies("done")) == (1, [["approved", "ann"]])


class UnfinishedPoll(Scenario):
    """One poll leaves an item in the backlog, and the next is cut off while it waits for the feed."""

    slug = "poll"

    def definitions(self):
        feed = {
            "kind": "feed",
            "environment": "Production",
            "with": {"url": self.url("feed"), "start": "all", "max_items": 2},
            "routes": [{"workflow": self.slug, "parameter": "Data"}],
        }
        return self.hook(self.send("done", "{Data.id}")) | {"triggers": {self.slug: feed}}

    def respond(self, name):
        if name != "feed":
            return super().respond(name)
        if len(self.received("feed")) > 1 and not self.upgraded.is_set():
            return self.hang_until_upgraded()
        # The feed drops the item that waits, so only the backlog can still give it.
        return 200, {
            "version": "1",
            "items": [{"id": id} for id in ("dba" if self.upgraded.is_set() else "cba")],
        }

    def polls(self):
        return [each["status"] for each in self.all("trigger-runs")]

    def begin(self):
        self.stack.api("POST", f"triggers/{self.slug}/fire")
        wait_until(lambda: self.polls() == ["succeeded"], "the first poll")
        self.wait_for_runs("succeeded", "succeeded")
        self.stack.api("POST", f"triggers/{self.slug}/fire")
        wait_until(lambda: len(self.received("feed")) == 2, "the second poll")

    def without_a_worker(self):
        assert self.polls()[1] in ("waiting", "running")

    def check(self):
        wait_until(lambda: self.polls() == ["succeeded", "succeeded"], "the poll to end")
        self.wait_for_runs(*["succeeded"] * 4)
        assert [event["id"] for event in self.all("events")] == sorted(self.bodies("done")) == [*"abcd"]


class SeenEventId(Scenario):
    slug = "seen"

    def begin(self):
        self.first = self.call({"n": 1}, id="order-1")["key"]
        self.wait_for_runs("succeeded")

    def check(self):
        assert self.call({"n": 2}, id="order-1")["duplicate_of"] == self.first
        self.call({"n": 3}, id="order-2")
        self.wait_for_runs("succeeded", "succeeded")
        assert self.bodies("done") == [{"n": 1}, {"n": 3}]


# Those that back off begin last, so that their pauses stay short.
SCENARIOS = (
    WaitingApproval,
    UnfinishedPoll,
    SeenEventId,
    FailedRun,
    QueuedRun,
    HeldRunThatComesDue,
    HeldRunThatIsNotDue,
    RunsThatWait,
    CallUnderWay,
    FailureStepBackingOff,
    RunBackingOff,
)
