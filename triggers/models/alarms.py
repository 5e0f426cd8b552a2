from django.db import models
from django.utils import timezone

from fluxo.core.models import Organization
from fluxo.db.fields import SafeText
from fluxo.db.keys import new_key
from triggers.models.definitions import Trigger


class AlarmKind(models.TextChoices):
    SILENT = "silent"
    FAILING = "failing"
    OVERDUE = "overdue"
    WAITING = "waiting"
    RUNS_FAILING = "runs_failing"
    RUNS_RETRYING = "runs_retrying"
    DEAD_LETTERS = "dead_letters"


class Alarm(models.Model):
    key = models.UUIDField(primary_key=True, default=new_key)
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    trigger = models.ForeignKey(Trigger, models.CASCADE, null=True, related_name="alarms")
    kind = models.CharField(max_length=20, choices=AlarmKind.choices)
    message = SafeText()
    # Set while it lasts, and unique: however many workers sweep, a condition is one alarm.
    open_as = models.CharField(max_length=100, null=True, unique=True)
    began_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return str(self.message)
