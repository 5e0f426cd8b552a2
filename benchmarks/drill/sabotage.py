"""A Django app that breaks one of Fluxo's safeguards in every process. Only the drill installs it."""

import os
import uuid

from django.apps import AppConfig


def _ledger():
    from triggers.spec import events

    events.identity = lambda *_: uuid.uuid4()


def _lease_expiry():
    from fluxo.work import leases

    leases._lease_end = lambda: None


SAFEGUARDS = {"ledger": _ledger, "lease-expiry": _lease_expiry}


class Sabotage(AppConfig):
    name = "benchmarks.drill"

    def ready(self):
        SAFEGUARDS[os.environ["DRILL_WITHOUT"]]()
