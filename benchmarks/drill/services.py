"""The servers that Fluxo calls: the receiver of its steps, an OAuth provider, a feed and a paged API."""

import itertools
import re
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from tests.support.receiver import Receiver

_FEED_LENGTH = 300
PAGE_SIZE = 2


class Service(Receiver):
    def __init__(self):
        super().__init__()
        self.requests, self.default = deque(maxlen=0), lambda request, _: self.respond(request)

    close = Receiver.__exit__


@dataclass
class Delivery:
    key: str
    after: object


class Destination(Service):
    """Slow enough that faults meet calls in hand. Each response has a receipt of its own."""

    def __init__(self, provider):
        super().__init__()
        self.provider, self.receipts = provider, itertools.count()
        self.deliveries = defaultdict(list)  # by name, also those that were turned away
        self.delivered, self.last_news = set(), time.monotonic()

    def respond(self, request):
        name = request.json["name"]
        self.deliveries[name].append(Delivery(request.headers["Idempotency-Key"], request.json["after"]))
        if name.startswith("authorized") and not self.provider.accepts(request.headers["Authorization"]):
            return 401, {}
        time.sleep(0.15)
        if len(self.deliveries[name]) == 1 and sum(map(int, re.findall(r"\d+", name))) % 16 == 0:
            return 503, {}, {"Retry-After": "1"}
        if name not in self.delivered:
            self.delivered.add(name)
            self.last_news = time.monotonic()
        return 200, {"receipt": next(self.receipts)}


@dataclass
class Reuse:
    """A refresh token came a second time, which revoked its grant."""

    first_at: float
    second_at: float
    successor_was_used: bool
    asked_to_reconnect: bool = False


class Provider(Service):
    """Takes each refresh token once. A token is the number of its grant and its own number in that grant."""

    def __init__(self):
        super().__init__()
        self.lock, self.grants, self.used, self.reuses = threading.Lock(), [], set(), {}
        self.before_next_response = None

    def consent(self):
        """Return the credential of a new grant."""
        self.grants.append([])  # when each of its tokens was rotated
        client = {"client_id": "fluxo", "client_secret": "for-the-drill"}
        token = f"refresh-{len(self.grants) - 1}-0"
        return {"type": "oauth2", "token_url": self.url, **client, "refresh_token": token}

    def accepts(self, authorization):
        grant, number = _numbers(authorization)
        self.used.add((grant, number))
        return grant not in self.reuses

    def respond(self, request):
        grant, number = _numbers(dict(parse_qsl(request.body.decode()))["refresh_token"])
        with self.lock:
            rotations = self.grants[grant]
            if number < len(rotations):
                reuse = Reuse(rotations[number], time.monotonic(), (grant, number + 1) in self.used)
                self.reuses.setdefault(grant, reuse)
            if grant in self.reuses:
                return 400, {"error": "invalid_grant"}
            rotations.append(time.monotonic())
            interruption, self.before_next_response = self.before_next_response, None
        if interruption:
            interruption()
        tokens = {f"{sort}_token": f"{sort}-{grant}-{number + 1}" for sort in ("access", "refresh")}
        return 200, tokens | {"token_type": "Bearer", "expires_in": 2}


def _numbers(token):
    return tuple(map(int, token.split("-")[1:]))


class Feed(Service):
    def __init__(self):
        super().__init__()
        self.names = []

    def respond(self, request):
        items = [{"id": name, "title": name} for name in reversed(self.names[-_FEED_LENGTH:])]
        return 200, {"version": "https://jsonfeed.org/version/1.1", "title": "Drill", "items": items}


class PagedApi(Service):
    """Lists the newest first, so a cursor that moves before the last page loses items."""

    def __init__(self):
        super().__init__()
        self.names = []

    def respond(self, request):
        query = dict(parse_qsl(urlsplit(request.path).query))
        since, before = int(query.get("since", 0)), int(query.get("before", len(self.names)))
        ids = range(before - 1, since - 1, -1)
        page = [{"id": n, "name": self.names[n]} for n in ids[:PAGE_SIZE]]
        more = f'</?since={since}&before={before - PAGE_SIZE}>; rel="next"'
        return 200, page, {"Link": more} if len(ids) > PAGE_SIZE else {}
