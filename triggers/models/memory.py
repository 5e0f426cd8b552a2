"""What the pipeline must remember to keep its guarantees, apart from the history."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import models

from fluxo.core.models import Organization
from fluxo.db.fields import JsonText
from fluxo.db.payloads import AbridgedJson, HasPayloads
from runs.models import UNCHECKED, Workflow
from triggers.models.definitions import Trigger
from triggers.models.history import Event


class Seen(models.Model):
    """The ledger. Its primary key is what makes one event one run."""

    identity = models.UUIDField(
        primary_key=True, help_text="A digest of the trigger, the source and the event id."
    )
    fingerprint = models.UUIDField(help_text="A digest of the item.")
    trigger_run = models.UUIDField()
    event = models.UUIDField()
    verdict = models.CharField(max_length=10)
    run = models.UUIDField(null=True)
    seen_at = models.DateTimeField()
    forget_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["forget_at"], condition=models.Q(forget_at__isnull=False), name="seen_forget"
            )
        ]


class Subject(models.Model):
    """What one subject has used of one trigger's limits. Its row is also the lock for deciding about it."""

    key = models.UUIDField(primary_key=True, help_text="A digest of the trigger and the subject.")
    uses = JsonText(null=True)
    starts = JsonText(null=True, help_text="When its last runs began, for the throttle.")


class Hold(HasPayloads):
    """A run that is decided on but not started: delayed, debouncing, in a batch, or queued for its turn."""

    event = models.OneToOneField(Event, primary_key=True, **UNCHECKED)
    organization = models.ForeignKey(Organization, **UNCHECKED)
    trigger = models.ForeignKey(Trigger, **UNCHECKED)
    subject_key = models.UUIDField()
    workflow = models.ForeignKey(Workflow, **UNCHECKED)
    given = AbridgedJson(help_text="The parameters that the route gave.")
    planned_at = models.DateTimeField()
    quiet_at = models.DateTimeField(
        null=True, help_text="Until then, a newer event replaces this one, or joins its batch."
    )
    expires_at = models.DateTimeField(null=True)
    in_line = models.BooleanField(default=False)  # queued behind `throttle` or `concurrency`
    due_at = models.DateTimeField(null=True, help_text="When a worker next looks at it.")
    batch = models.UUIDField(null=True, help_text="The key of the first event of its batch.")
    route = models.IntegerField(null=True)
    parameter = models.TextField(null=True, help_text="The parameter that gets the list of the batch.")
    size = models.IntegerField(null=True, help_text="The bytes that its item adds to the batch.")

    class Meta:
        verbose_name = "held run"
        indexes = [
            models.Index(fields=["due_at", "trigger"], name="hold_due"),
            models.Index(fields=["trigger", "due_at", "event"], name="hold_by_trigger"),
            models.Index(fields=["subject_key", "in_line", "planned_at", "event"], name="hold_by_subject"),
            models.Index(fields=["batch"], condition=models.Q(batch__isnull=False), name="hold_by_batch"),
        ]

    def __str__(self) -> str:
        return f"Held run {str(self.pk)[-6:]}"

    @property
    def run_key(self) -> UUID:
        """The key that holds share if they start as one run."""
        key: UUID = self.batch or self.pk
        return key

    @property
    def closes_batch(self) -> bool:
        return self.batch is not None and self.quiet_at is None

    def plan_for(self, moment: datetime, expires_after: timedelta | None) -> None:
        self.planned_at = self.due_at = moment
        self.expires_at = moment + expires_after if expires_after else None
