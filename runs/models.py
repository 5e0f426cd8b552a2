from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import models
from django.utils import timezone

from fluxo import jsontext
from fluxo.core.models import Definition, Leased, Organization
from fluxo.db.fields import JsonText
from fluxo.db.payloads import AbridgedJson, HasPayloads, Implied


class Workflow(Definition):
    """`definition` is the draft. Runs never read it: they point at a version."""

    published = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")
    draft = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")
    inline = models.BooleanField(default=False, help_text="Holds the steps of one route.")

    @property
    def active(self) -> bool:
        return self.removed_at is None and bool(self.definition.get("active", True))


class Version(models.Model):
    """A workflow's content at one time. It never changes once it is written."""

    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="versions")
    number = models.IntegerField(null=True, help_text="Null for a draft.")
    definition = JsonText()
    actor = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workflow", "number"], name="version_number")]

    def __str__(self) -> str:
        return f"version {self.number}" if self.number else "draft"


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


# History points at definitions without constraints: those rows are never deleted, and a constraint
# would make every insert lock the same few.
UNCHECKED: dict[str, Any] = {
    "on_delete": models.DO_NOTHING,
    "db_constraint": False,
    "db_index": False,
    "related_name": "+",
}


class Run(Leased, HasPayloads):
    """One execution of one version. To this app `group`, `origin`, `parent`, `event` and `slot` are opaque."""

    organization = models.ForeignKey(Organization, **UNCHECKED)
    environment = models.CharField(max_length=100)
    workflow = models.ForeignKey(Workflow, **UNCHECKED)
    version = models.ForeignKey(Version, **UNCHECKED)
    origin = models.CharField(max_length=120, help_text="The trigger's slug.")
    parent = models.UUIDField(null=True, help_text="The trigger run's key.")
    event = models.UUIDField(null=True)
    slot = models.UUIDField(null=True, help_text="Runs that share it count towards one concurrency limit.")
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, **UNCHECKED)
    parameters = AbridgedJson(default=dict)
    context = AbridgedJson(default=dict, help_text="Event, Contact and Item as they were at the start.")
    status = models.CharField(max_length=10, choices=Status.choices, default=Status.QUEUED)
    position = models.IntegerField(default=0, help_text="Counts through the steps, then through on_failure.")
    steps = JsonText(default=list)
    error = JsonText(null=True)
    retried = models.IntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta(Leased.Meta):
        indexes = [
            *Leased.Meta.indexes,
            models.Index(fields=["organization", "key"], name="run_by_organization"),
            models.Index(fields=["group", "key"], name="run_by_group"),
            models.Index(
                fields=["group", "slot"], condition=models.Q(finished_at=None), name="run_unfinished"
            ),
            models.Index(
                fields=["group", "key"], condition=models.Q(error__isnull=False), name="run_in_error"
            ),
            models.Index(
                fields=["started_by", "key"],
                condition=models.Q(started_by__isnull=False),
                name="run_by_person",
            ),
        ]

    def __str__(self) -> str:
        return f"Run {str(self.key)[-6:]}"

    def implied(self, column: str, known: dict[str, Any]) -> Implied:
        """Every change of a run writes a new row version, so its context keeps only what is unusual."""
        if column != "context":
            return Implied()
        event = Implied(
            id=str(self.event),
            kind="webhook",
            trigger=self.origin,
            time=jsontext.normalise(self.created_at.astimezone(ZoneInfo(known["zone"]))),
            subject=None,
            depth=1,
            parent=None,
            meta=self.payload_meta or {},
        )
        item = self.payload.value if self.payload else None
        return Implied(
            Item=item, Event=event, Contact=None, channel=None, chain=[self.origin], started_by=None
        )

    @property
    def url(self) -> str:
        return f"{settings.FLUXO_PUBLIC_URL}/admin/runs/run/{self.key}/"
