"""Fluxo in the test's own process, used as a user would: the file, the commands, webhooks and the API."""

import io
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import cached_property

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.utils import timezone

from fluxo import jsontext
from fluxo.core.models import Group, Heartbeat, Member, Organization
from fluxo.work import queues
from fluxo.work.health import TICK
from tests.support.documents import KEY, document, webhook, workflow
from tests.support.worker import Worker
from triggers.scheduler.tick import tick


def at_once(count, work):
    """Call `work(n)` from `count` threads that start together, each with its own connection."""
    barrier = threading.Barrier(count)

    def run(n):
        try:
            barrier.wait()
            return work(n)
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(run, range(count)))


class Product:
    def __init__(self, folder, org="acme"):
        self.folder, self.org = folder, org
        self._files = itertools.count()

    def command(self, *arguments):
        """What it printed. Its standard error is in `self.stderr`."""
        out, err = io.StringIO(), io.StringIO()
        call_command(*map(str, arguments), stdout=out, stderr=err)
        self.stderr = err.getvalue()
        return out.getvalue()

    def apply_text(self, text, *flags):
        path = self.folder / f"{self.org}-{next(self._files)}.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.command("apply", path, *flags)

    def apply(self, *flags, **sections):
        return self.apply_text(jsontext.dumps(document(self.org, **sections)), *flags)

    def simple(self, *steps, **trigger):
        """The webhook `hook`, which starts the workflow `flow` with these steps."""
        return self.apply(workflows={"flow": workflow(*steps)}, triggers={"hook": webhook(**trigger)})

    @property
    def organization(self):
        return Organization.objects.get(slug=self.org)

    def member(self, name, role="member", groups=()):
        """A signed-in browser for a new member, whose password is `password`."""
        user = User.objects.create_user(name, password="password")
        member = Member.objects.create(organization=self.organization, user=user, role=role)
        member.groups.set(Group.objects.filter(organization=self.organization, slug__in=groups))
        browser = Client()
        browser.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return browser

    def call(self, data, slug="hook", *, id=None, key=KEY, content_type="application/json", headers=()):
        headers = {
            "Authorization": f"Bearer {key}",
            **({"Idempotency-Key": id} if id else {}),
            **dict(headers),
        }
        body = data if isinstance(data, bytes) else jsontext.encode(data)
        return Client().generic(
            "POST", f"/organizations/{self.org}/webhooks/{slug}", body, content_type, headers=headers
        )

    @cached_property
    def token(self):
        return self.command("token", self.org).strip()

    def api(self, method, route, body=None, *, token=None, content_type="application/json", **query):
        return Client().generic(
            method,
            f"/api/v1/organizations/{self.org}/{route}",
            b"" if body is None else body if isinstance(body, bytes) else jsontext.encode(body),
            content_type,
            headers={"Authorization": f"Bearer {token or self.token}"},
            query_params=query,
        )

    def get(self, route, **query):
        return self._json(self.api("GET", route, **query))

    def post(self, route, body=None, **query):
        return self._json(self.api("POST", route, body, **query))

    def _json(self, response):
        assert response.status_code in (200, 202), response.content
        return json.loads(response.content)

    def _all(self, route, **query):
        """Oldest first."""
        found, page = [], {"next": True}
        while page["next"]:
            page = self.get(route, limit=500, **query, **({"before": found[-1]["key"]} if found else {}))
            found += page["results"]
        return found[::-1]

    def events(self, **query):
        return self._all("events", **query)

    def runs(self, **query):
        return self._all("runs", **query)

    def trigger_runs(self, **query):
        return self._all("trigger-runs", **query)

    def verdicts(self, **query):
        return [event["verdict"] for event in self.events(**query)]

    def work(self, *names, offers=()):
        """Be a worker, on these queues or all, until nothing is due and nothing is in hand."""
        with self.worker(*names, offers=offers) as worker:
            worker.finish()

    def worker(self, *names, offers=()):
        """A worker in this process, whose tasks run while the test goes on."""
        return Worker(names or queues.ALL, offers)

    def tick(self):
        """One tick of beat."""
        tick()


class Clock:
    """Time that stands still until the test moves it."""

    def __init__(self, traveller):
        self._traveller = traveller

    def set(self, moment):
        self._traveller.move_to(moment)

    def skip(self, **duration):
        """Move on as if Fluxo were down meanwhile."""
        self._traveller.shift(timedelta(**duration))

    def live(self, **duration):
        """Move on as if beat had ticked until now without finding anything due. Call `tick` next."""
        self.skip(**duration)
        Heartbeat.objects.update_or_create(name=TICK, defaults={"seen_at": timezone.now()})
