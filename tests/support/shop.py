"""The channel `shop`, used through the file, the API and the import command."""

import json
from urllib.parse import quote

from tests.support.documents import LOG_STEPS

CHANNEL = {
    "environment": "Production",
    "audiences": ["gold", "news"],
    "campaigns": {"spring": {"url": "https://shop.example.com/spring?from=mail"}},
}


def step(action, name="act", **settings):
    return {"name": name, "action": action, "with": settings}


def rule(kind="attribute_change", on=None, steps=LOG_STEPS, **more):
    settings = {"channel": "shop", **(on or {})}
    return {"kind": kind, "environment": "Production", "with": settings, "routes": [{"steps": steps}], **more}


def tracked(event, **more):
    return rule("friend_track_event", {"event": event}, **more)


def daily(on=None, **more):
    return rule("contact_schedule", on, schedule={"cron": "0 13 * * *"}, **more)


class Shop:
    def __init__(self, fluxo, channel=None, sections=None, **rules):
        self.fluxo, self._channel, self._sections = fluxo, CHANNEL | (channel or {}), sections or {}
        self.apply(**rules)

    def apply(self, **rules):
        self.fluxo.apply(channels={"shop": self._channel}, triggers=rules, **self._sections)

    def api(self, method, route, body=None, **how):
        return self.fluxo.api(method, f"channels/shop/{route}", body, **how)

    def ok(self, method, route, body=None, **how):
        response = self.api(method, route, body, **how)
        assert response.status_code < 300, response.content
        return json.loads(response.content or "null")

    def set(self, contact, /, **attributes):
        return self.ok("PATCH", f"contacts/{quote(contact)}", {"attributes": attributes})

    def track(self, contact, event, **more):
        self.ok("POST", f"contacts/{contact}/events", {"type": "friend_track_event", "event": event, **more})

    def contacts(self):
        return {each["id"]: each["attributes"] for each in self.ok("GET", "contacts", limit=500)["results"]}

    def load(self, content, *flags):
        path = self.fluxo.folder / "contacts.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.fluxo.command("import", self.fluxo.org, "shop", path, *flags)

    def export(self, **query):
        response = self.api("GET", "export", **query)
        assert response.status_code == 200, response.content
        return b"".join(response.streaming_content)

    def decided(self, **query):
        """Work, then give the subject and verdict of every event."""
        self.fluxo.work()
        return [(event["subject"], event["verdict"]) for event in self.fluxo.events(**query)]

    def why(self, slug, contact):
        return self.fluxo.get(f"triggers/{slug}/explain", subject=contact)["summary"]
