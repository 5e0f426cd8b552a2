"""The history of firings and events. It is pruned in time; what the guarantees need is in `memory`."""

from typing import Any

from django.conf import settings
from django.db import models
from django.db.models.lookups import IsNull
from django.utils import timezone

from fluxo.core.models import Organization
from fluxo.db.fields import JsonText, SafeText
from fluxo.db.keys import new_key, short
from fluxo.db.payloads import AbridgedJson, HasPayloads, Implied, ItemJson
from runs.models import UNCHECKED
from triggers.models.definitions import Trigger
from triggers.models.stems import Stem
from triggers.models.traces import TraceJson

# What the record of a call has in common with the `meta` of its events.
_ALSO_IN_META = ("method", "headers", "query", "content_type", "signature")


class Verdict(models.TextChoices):
    STARTED = "started"
    HELD = "held"
    DUPLICATE = "duplicate"
    PRIMED = "primed"
    FILTERED = "filtered"
    NO_ROUTE = "no_route"
    LIMITED = "limited"
    MISSED = "missed"
    OVERLAP = "overlap"
    DEBOUNCED = "debounced"
    CANCELLED = "cancelled"
    EXPIRED = "expired"
    TOO_DEEP = "too_deep"
    INACTIVE = "inactive"
    REJECTED = "rejected"
    ERROR = "error"


class TriggerRunStatus(models.TextChoices):
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    ABORTED = "aborted"


class Cause(models.TextChoices):
    CALL = "call"
    SCHEDULE = "schedule"
    BY_HAND = "by_hand", "Start now"
    SUBMIT = "submit"
    CHANGE = "change"
    REPLAY = "replay"


class TriggerRun(HasPayloads):
    """One firing. Its status is that of the firing itself, not of the runs that it started."""

    key = models.UUIDField(primary_key=True, default=new_key)
    organization = models.ForeignKey(Organization, **UNCHECKED)
    trigger = models.ForeignKey(Trigger, **UNCHECKED)
    environment = models.CharField(max_length=100)
    cause = models.CharField(max_length=10, choices=Cause.choices)
    status = models.CharField(
        max_length=10, choices=TriggerRunStatus.choices, default=TriggerRunStatus.SUCCEEDED
    )
    received = AbridgedJson(null=True)
    log = JsonText(default=list)
    quiet = models.BooleanField(
        default=False, help_text="Found nothing: hidden by default, and kept for a day."
    )
    actor = models.CharField(max_length=200, blank=True, help_text="Who asked for it, if anyone did.")
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, **UNCHECKED)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["organization", "key"], name="trigger_run_by_organization"),
            models.Index(fields=["trigger", "key"], name="trigger_run_by_trigger"),
            models.Index(fields=["key"], condition=models.Q(quiet=True), name="trigger_run_quiet"),
            models.Index(
                fields=["trigger", "key"], condition=models.Q(status="failed"), name="trigger_run_failed"
            ),
        ]

    def __str__(self) -> str:
        return f"Trigger run {short(self.key)}"

    def implied(self, column: str, known: dict[str, Any]) -> Implied:
        meta = self.payload_meta or {}
        return Implied({name: meta[name] for name in _ALSO_IN_META if name in meta}, body=self.payload.data)

    def note(self, message: str) -> None:
        """Add a line to the log. The caller saves."""
        self.log.append({"at": timezone.now().isoformat(), "message": message})

    def fail(self, message: str) -> None:
        self.status = TriggerRunStatus.FAILED
        self.note(message)


def _where_set(column: str, name: str) -> models.Index:
    return models.Index(fields=[column, "key"], condition=models.Q(**{f"{column}__isnull": False}), name=name)


class Event(HasPayloads):
    key = models.UUIDField(primary_key=True, default=new_key)
    organization = models.ForeignKey(Organization, **UNCHECKED)
    trigger = models.ForeignKey(Trigger, **UNCHECKED)
    trigger_run = models.ForeignKey(TriggerRun, **UNCHECKED)
    environment = models.CharField(max_length=100)
    revision = models.BigIntegerField(null=True, help_text="The change that holds the definition as it was.")
    event_id = SafeText()
    subject = SafeText(null=True)
    # Digests, since an index cannot hold text of any length.
    id_key = models.UUIDField(null=True)
    subject_key = models.UUIDField(null=True)
    contact_key = models.UUIDField(null=True)
    item = ItemJson(null=True)
    envelope = AbridgedJson(default=dict, help_text="The rest of the event as it came in.")
    verdict = models.CharField(max_length=10, choices=Verdict.choices)
    reason = SafeText()
    trace = TraceJson(default=list)
    route = models.IntegerField(null=True)
    run = models.UUIDField(null=True)
    duplicate_of = models.UUIDField(null=True, help_text="The first event with this id.")
    replay_of = models.UUIDField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["organization", "key"], name="event_by_organization"),
            models.Index(fields=["trigger", "key"], name="event_by_trigger"),
            models.Index(fields=["trigger_run", "key"], name="event_by_trigger_run"),
            _where_set("id_key", "event_by_id"),
            _where_set("subject_key", "event_by_subject"),
            _where_set("contact_key", "event_by_contact"),
            _where_set("replay_of", "event_by_original"),
            _where_set("parent_payload", "event_by_whole"),
            models.Index(
                Stem("event_id"), condition=models.Q(IsNull(Stem("event_id"), False)), name="event_by_stem"
            ),
        ]

    def __str__(self) -> str:
        return f"Event {self.event_id[:80]}"

    def implied(self, column: str, known: dict[str, Any]) -> Implied:
        return Implied(meta=meta) if (meta := self.payload_meta) else Implied()


class Tally(models.Model):
    """How often a verdict was given in an hour. Charts and metrics read this instead of counting events."""

    trigger = models.ForeignKey(Trigger, **UNCHECKED)
    hour = models.DateTimeField()
    verdict = models.CharField(max_length=10, choices=Verdict.choices)
    route = models.IntegerField(help_text="-1 for none.")
    shard = models.IntegerField(
        help_text="Processes add to different rows, so that they do not wait for each other."
    )
    count = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["trigger", "hour", "verdict", "route", "shard"], name="tally_once"
            )
        ]
        indexes = [models.Index(fields=["hour"], name="tally_by_hour")]


class Outage(models.Model):
    """A time without ticks: Fluxo was down."""

    began = models.DateTimeField()
    ended = models.DateTimeField(db_index=True)
