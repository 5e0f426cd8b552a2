"""A `poll` trigger, used as a user would."""

from urllib.parse import parse_qsl, urlsplit

from tests.support.documents import workflow


def query_of(request):
    return dict(parse_qsl(urlsplit(request.path).query, keep_blank_values=True))


def poll_trigger(url, **settings):
    routes = [{"workflow": "flow", "parameter": "Data"}]
    return {"kind": "poll", "environment": "Production", "with": {"url": url, **settings}, "routes": routes}


class PolledApi:
    def __init__(self, fluxo, slug="api"):
        self.fluxo, self.slug = fluxo, slug

    def apply(self, url, *, trigger=(), sections=(), **settings):
        triggers = {self.slug: poll_trigger(url, **settings) | dict(trigger)}
        self.fluxo.apply(
            workflows={"flow": workflow(several_triggers=True)}, triggers=triggers, **dict(sections)
        )
        return self

    def poll(self):
        """Start now, and return the trigger run with its log as `said`."""
        key = self.fluxo.post(f"triggers/{self.slug}/fire")["key"]
        self.fluxo.work("looks")
        poll = self.fluxo.get(f"trigger-runs/{key}")
        return poll | {"said": " ".join(line["message"] for line in poll["log"])}

    def fired(self):
        """Poll, and return the ids of the events that started a run in this poll."""
        before = len(self.started())
        poll = self.poll()
        assert poll["status"] == "succeeded", poll["said"]
        return self.started()[before:]

    def failure(self):
        poll = self.poll()
        assert poll["status"] == "failed", poll["said"]
        return poll["said"]

    def started(self):
        return [event["id"] for event in self.fluxo.events(trigger=self.slug, verdict="started")]

    def cursor(self):
        return self.fluxo.get(f"triggers/{self.slug}/state")["cursor"].get("value")
