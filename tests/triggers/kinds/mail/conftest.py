import pytest

from tests.support import dovecot as dovecots
from tests.support.documents import LOG_STEPS
from tests.support.mailboxes import Gmail, Graph, letter
from tests.support.providers import providers  # noqa: F401


class Watched:
    """The trigger `mail`, and the mailbox that it polls."""

    def __init__(self, fluxo, kind, box):
        self.fluxo, self.kind, self.box, self.credential = fluxo, kind, box, box.credential()

    def apply(self, trigger=(), **settings):
        trigger = dict(trigger)
        parameters = {"Mail": {"type": "File" if "items" in trigger else "Email"}}
        routes = [{"workflow": "flow", "parameter": "Mail"}]
        definition = {"kind": self.kind, "environment": "Production", "credential": "box", "routes": routes}
        self.fluxo.apply(
            credentials={"box": self.credential},
            workflows={"flow": {"parameters": parameters, "steps": LOG_STEPS}},
            triggers={"mail": definition | {"with": settings} | trigger},
        )

    def primed(self, **settings):
        self.apply(**settings)
        assert self.poll()["status"] == "succeeded"

    def add(self, *subjects, **how):
        self.box.add(*(letter(each) if isinstance(each, str) else each for each in subjects), **how)

    def poll(self, *new):
        """The trigger run, with its log as one text."""
        if new:
            self.add(*new)
        key = self.fluxo.post("triggers/mail/fire")["key"]
        self.fluxo.work("looks")
        trigger_run = self.fluxo.get(f"trigger-runs/{key}")
        return trigger_run | {"log": " ".join(line["message"] for line in trigger_run["log"])}

    def items(self):
        return [event["item"] for event in self.fluxo.events(verdict="started")]

    def started(self):
        return [item["subject"] for item in self.items()]

    def reasons(self, verdict="filtered"):
        return [event["reason"] for event in self.fluxo.events(verdict=verdict)]

    def health(self):
        return self.fluxo.get("triggers/mail")["health"]


@pytest.fixture(scope="session")
def dovecot():
    if missing := dovecots.missing():
        pytest.skip(missing)
    server = dovecots.Dovecot().start()
    yield server
    server.stop()


@pytest.fixture
def imap(fluxo, dovecot):
    return Watched(fluxo, "imap", dovecot.account())


@pytest.fixture
def gmail(fluxo, providers):  # noqa: F811
    return Watched(fluxo, "gmail", Gmail(providers))


@pytest.fixture
def graph(fluxo, providers):  # noqa: F811
    return Watched(fluxo, "graph_mail", Graph(providers))


@pytest.fixture(params=["imap", "gmail", "graph"])
def mail(request, fluxo):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["gmail", "graph"])
def cloud(request, fluxo):
    return request.getfixturevalue(request.param)
