from xml.sax.saxutils import escape

import pytest

from tests.support.documents import workflow


class Site:
    """A feed on a real server, and the trigger `news` that watches it."""

    def __init__(self, fluxo, receiver):
        self.fluxo, self.server, self.url = fluxo, receiver, f"{receiver.url}/feed"

    @staticmethod
    def rss(*items):
        """An item is its guid, which is its title too, or its elements."""
        elements = [{"guid": item, "title": item} if isinstance(item, str) else item for item in items]
        written = (
            "".join(f"<{name}>{escape(text)}</{name}>" for name, text in each.items()) for each in elements
        )
        listed = "".join(f"<item>{each}</item>" for each in written)
        return f'<rss version="2.0"><channel><title>News</title>{listed}</channel></rss>'.encode()

    def apply(self, sections=(), trigger=(), **settings):
        definition = {
            "kind": "feed",
            "environment": "Production",
            "with": {"url": self.url, **settings},
            "routes": [{"workflow": "flow", "parameter": "Data"}],
            **dict(trigger),
        }
        flow = workflow(parameters={"Data": {"type": "FeedItem"}})
        self.fluxo.apply(workflows={"flow": flow}, triggers={"news": definition}, **dict(sections))

    def response(self, body, status=200, **headers):
        """Poll, while the server answers so."""
        self.server.default = (
            status,
            body,
            {name.replace("_", "-"): value for name, value in headers.items()},
        )
        return self.poll()

    def publish(self, *items, **headers):
        return self.response(self.rss(*items), **headers)

    def poll(self):
        key = self.fluxo.post("triggers/news/fire")["key"]
        self.fluxo.work("looks")
        poll = self.fluxo.get(f"trigger-runs/{key}")
        return poll | {"said": " ".join(line["message"] for line in poll["log"])}

    def items(self):
        return [event["item"] for event in self.fluxo.events(verdict="started")]

    def titles(self):
        return [item["title"] for item in self.items()]

    def state(self):
        return self.fluxo.get("triggers/news/state")


@pytest.fixture
def site(fluxo, receiver):
    return Site(fluxo, receiver)
