from django.db import models

from fluxo.core.models import Change, Definition
from fluxo.db.fields import JsonText, SafeText
from runs.models import Workflow


class Trigger(Definition):
    """`definition` is the truth. The other columns repeat parts of it, for queries."""

    kind = models.CharField(max_length=100)
    environment = models.CharField(max_length=100)
    enabled = models.BooleanField(default=True)
    cancel_on = JsonText(null=True)
    expect_every = models.DurationField(null=True)
    revision = models.ForeignKey(Change, models.SET_NULL, null=True, related_name="+")


class Route(models.Model):
    """Which workflow a route of the definition starts."""

    trigger = models.ForeignKey(Trigger, models.CASCADE, related_name="routes")
    position = models.IntegerField()
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="routes")

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["trigger", "position"], name="route_position")]


class TriggerState(models.Model):
    """What changes as a trigger works. It has its own row, so that work never overwrites an edit."""

    trigger = models.OneToOneField(Trigger, models.CASCADE, primary_key=True, related_name="state")
    next_fire_at = models.DateTimeField(null=True, db_index=True)
    schedule_set_at = models.DateTimeField(
        null=True, help_text="Where an interval without `from` counts from."
    )
    heard_at = models.DateTimeField(null=True, help_text="Where `expect_every` counts from, pruning or not.")
    data = JsonText(default=dict, help_text="The kind's own, such as a cursor.")
    error = SafeText(blank=True, help_text="Why the trigger is failing; empty while it is not.")
    waiting_for = SafeText(blank=True, help_text="Why its work cannot begin, such as a missing agent.")
