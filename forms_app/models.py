from django.conf import settings
from django.db import models
from django.utils import timezone

from fluxo.core.models import Group, Organization
from fluxo.db.fields import JsonText, SafeText
from runs.models import UNCHECKED, Run, Version
from triggers.models import Event, Trigger


class Submission(models.Model):
    """A form that was sent. The answers are its event's item, and it is kept as long as that is."""

    key = models.UUIDField(primary_key=True, help_text="The same each time one shown form is sent.")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False, related_name="+")
    organization = models.ForeignKey(Organization, **UNCHECKED)
    trigger = models.ForeignKey(Trigger, **UNCHECKED)
    version = models.ForeignKey(Version, null=True, help_text="Whose start form was shown.", **UNCHECKED)
    event = models.ForeignKey(Event, null=True, **UNCHECKED)
    fingerprint = models.UUIDField(help_text="A digest of what was typed.")
    title = SafeText()
    summary = SafeText(help_text="The first answers, so that a list need not load any file.")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["user", "created_at"], name="submission_by_user")]


class KeptFile(models.Model):
    """A file from a form that had errors. It is kept because a browser cannot fill in a file field again."""

    key = models.UUIDField(primary_key=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    name = SafeText()
    content_type = SafeText()
    content = models.BinaryField()
    kept_at = models.DateTimeField(default=timezone.now, db_index=True)


class Draft(models.Model):
    """What someone sent after their session had ended. They get it back when they open the form again."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False, related_name="+")
    trigger = models.ForeignKey(Trigger, **UNCHECKED)
    data = JsonText(help_text="The values of each field.")
    kept_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "trigger"], name="draft_of_form")]


class Outcome(models.TextChoices):
    OPEN = "open", "Waiting"
    APPROVED = "approved"
    REJECTED = "rejected"
    TIMED_OUT = "timed_out", "Not answered in time"
    WITHDRAWN = "withdrawn"


class Approval(models.Model):
    key = models.UUIDField(primary_key=True, help_text="The step's idempotency key.")
    organization = models.ForeignKey(Organization, **UNCHECKED)
    run = models.ForeignKey(Run, models.DO_NOTHING, db_constraint=False, related_name="+")
    group = models.ForeignKey(Group, **UNCHECKED)
    question = SafeText()
    submitter_id = models.BigIntegerField(null=True, help_text="The one user who may not answer.")
    submitter_name = SafeText(blank=True)
    new_approver = models.BooleanField(default=False, help_text="Who answered in this run may not again.")
    outcome = models.CharField(max_length=10, choices=Outcome.choices, default=Outcome.OPEN)
    answered_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    answered_by_name = SafeText(blank=True)
    comment = SafeText(blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    expires_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["group", "created_at"], condition=models.Q(outcome="open"), name="approval_open"
            )
        ]

    @property
    def url(self) -> str:
        return f"{settings.FLUXO_PUBLIC_URL}/approvals/{self.key}"

    @property
    def state(self) -> Outcome:
        """Return the outcome, which is also right between the deadline and the moment a worker records it."""
        late = self.outcome == Outcome.OPEN and self.expires_at and self.expires_at <= timezone.now()
        return Outcome.TIMED_OUT if late else Outcome(self.outcome)


class Display(models.TextChoices):
    CARD = "card", "Card that opens the form"
    FORM = "form", "The whole form"
    HIDDEN = "hidden", "Not shown"


class Widget(models.Model):
    """A form's place on the dashboard. A form without one is a card, after the others."""

    trigger = models.OneToOneField(Trigger, models.CASCADE, primary_key=True, related_name="+")
    position = models.IntegerField()
    display = models.CharField(max_length=10, choices=Display.choices, default=Display.CARD)
