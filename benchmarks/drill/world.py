"""Everything outside Fluxo: the sources of events, and the receiver of its calls."""

import itertools
import random
import threading
from collections import defaultdict
from contextlib import suppress

import urllib3

from tests.support.documents import KEY, webhook, workflow
from tests.support.dovecot import Dovecot
from tests.support.receiver import Receiver

_MOST_PER_SOURCE = 100_000
_FEED_LENGTH = 500
_CONTACTS = 20


class World:
    def __init__(self, stack, seed):
        self.stack, self.random, self.stopping = stack, random.Random(seed), threading.Event()
        self.accepted = set()  # names of the events that Fluxo has promised to run
        self.keys = defaultdict(list)  # by event name: the idempotency key of each delivery
        self.delivered = set()
        self.feed_items, self.errors = [], []
        self.dovecot = Dovecot().start()
        self.mailbox, self.receiver, self.feed = self.dovecot.account(), Receiver(), Receiver()
        self.receiver.default, self.feed.default = self._receive, self._serve_feed

    def definitions(self):
        def trigger(kind, name, **more):
            routes = [{"workflow": "deliver", "parameters": {"Data": name}}]
            return {"kind": kind, "environment": "Production", **more, "routes": routes}

        send = {"url": self.receiver.url, "json": {"name": "{Data}"}}
        step = {"name": "send", "action": "http", "retries": {"for": "1h"}, "with": send}
        polls = {"schedule": {"every": "1s"}}
        triggers = {
            "hook": webhook() | trigger("webhook", "{Item.name}"),
            "timer": trigger("timer", "timer {Event.time}", **polls, **{"with": {"catch_up": "all"}}),
            "feed": trigger(
                "feed", "{Item.title}", **polls, **{"with": {"url": self.feed.url, "start": "all"}}
            ),
            "mail": trigger(
                "imap", "{Item.subject}", **polls, credential="mail", **{"with": {"start": "all"}}
            ),
            "tracked": trigger(
                "friend_track_event",
                "{Item.properties.name}",
                **{"with": {"channel": "shop", "event": "buy"}},
            ),
            "changed": trigger(
                "attribute_change", "{Contact.mark}", **{"with": {"channel": "shop", "keys": ["mark"]}}
            ),
        }
        return {
            "credentials": {"mail": self.mailbox.credential()},
            "channels": {"shop": {"environment": "Production"}},
            "workflows": {"deliver": workflow(step, several_triggers=True)},
            "triggers": triggers,
        }

    def start(self):
        sources = [(self._call, 0.1)] * 3 + [
            (self._track, 0.3),
            (self._change, 0.3),
            (self._publish, 0.5),
            (self._mail, 0.5),
        ]
        self.threads = [
            threading.Thread(target=self._produce, args=(*each, n), daemon=True)
            for n, each in enumerate(sources)
        ]
        for thread in self.threads:
            thread.start()

    def stop_sending(self):
        """Each source first gets its last event accepted."""
        self.stopping.set()
        for thread in self.threads:
            thread.join(120)
            assert not thread.is_alive(), "A sender never got its response."
        assert not self.errors, self.errors

    def close(self):
        self.stopping.set()
        self.dovecot.stop()
        self.receiver.__exit__()
        self.feed.__exit__()

    def _produce(self, send, pause, source):
        try:
            for n in itertools.takewhile(lambda _: not self.stopping.wait(pause), range(_MOST_PER_SOURCE)):
                name = f"{send.__name__.strip('_')} {source}-{n}"
                send(name, n)
                self.accepted.add(name)
        except Exception as error:
            self.errors.append(error)

    def _insist(self, method, route, body, headers):
        """As a provider does: again until the response is good. Only "not now" may come in between."""
        for _ in range(3000):
            with suppress(urllib3.exceptions.HTTPError):
                response = self.stack.request(method, route, json=body, headers=headers)
                if response.status < 300:
                    return
                assert response.status == 503, (route, response.status, response.data)
            threading.Event().wait(0.1)
        raise AssertionError(f"{route} never answered.")

    def _call(self, name, n):
        headers = {"Authorization": f"Bearer {KEY}", "Idempotency-Key": name}
        for _ in range(1 + (n % 5 == 0)):  # some are sent again although they were answered
            self._insist("POST", "/organizations/acme/webhooks/hook", {"name": name}, headers)

    def _api(self, method, n, route, body):
        route = f"/api/v1/organizations/acme/channels/shop/contacts/c{n % _CONTACTS}{route}"
        self._insist(method, route, body, {"Authorization": f"Bearer {self.stack.token}"})

    def _track(self, name, n):
        event = {"type": "friend_track_event", "id": name, "event": "buy", "properties": {"name": name}}
        for _ in range(1 + (n % 5 == 0)):
            self._api("POST", n, "/events", event)

    def _change(self, name, n):
        self._api("PATCH", n, "", {"attributes": {"mark": name}})

    def _publish(self, name, n):
        self.feed_items.append({"id": name, "title": name, "content_text": name})

    def _mail(self, name, n):
        self.mailbox.add(f"Subject: {name}\r\nMessage-ID: <{n}@example.com>\r\n\r\nHello".encode())

    def _serve_feed(self, *_):
        self.feed.requests.clear()
        items = self.feed_items[-_FEED_LENGTH:][::-1]
        return 200, {"version": "https://jsonfeed.org/version/1.1", "title": "Drill", "items": items}

    def _receive(self, request, _):
        """Slow enough that faults meet calls in hand, and now and then it asks for a retry."""
        self.receiver.requests.clear()
        name = request.json["name"]
        self.keys[name].append(request.headers["Idempotency-Key"])
        threading.Event().wait(0.15)
        if len(self.keys[name]) == 1 and self.random.random() < 0.05:
            return 503, {}, {"Retry-After": "1"}
        self.delivered.add(name)
        return 200, {}
