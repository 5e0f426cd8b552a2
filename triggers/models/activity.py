from django.db import models

from fluxo.core.models import Organization
from runs.models import UNCHECKED


class Activity(models.Model):
    """What one organization's runs did in one hour. The overview plots this instead of counting runs."""

    organization = models.ForeignKey(Organization, **UNCHECKED)
    hour = models.DateTimeField()
    started = models.BigIntegerField(default=0)
    failed = models.BigIntegerField(default=0)
    waiting = models.BigIntegerField(default=0, help_text="The most unfinished and held runs that were seen.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "hour"], name="activity_once")]
