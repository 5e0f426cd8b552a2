"""What workers share about a credential while they use it."""

from django.db import models

from fluxo.core.models.definitions import Credential


class Grant(models.Model):
    """The tokens that a provider handed out. They are kept apart from the credential, so no edit undoes them."""

    credential = models.ForeignKey(Credential, models.CASCADE, related_name="+")
    place = models.CharField(max_length=100, blank=True, help_text="The environment, or empty for all.")
    sealed = models.TextField(blank=True)
    version = models.BigIntegerField(default=0, help_text="Rises with each write of the tokens.")
    lease = models.UUIDField(null=True, help_text="Held by the one worker that is renewing.")
    leased_at = models.DateTimeField(null=True)
    refused_at = models.DateTimeField(null=True, help_text="Since when someone has to act.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["credential", "place"], name="grant_place")]


class Pace(models.Model):
    """The counters of a credential's `rate`. Whoever takes a turn locks this row."""

    credential = models.OneToOneField(Credential, models.CASCADE, primary_key=True, related_name="+")
    taken = models.BigIntegerField(default=0, help_text="How many turns have begun.")
    promised = models.BigIntegerField(default=0, help_text="That, plus those that were told to come back.")
    promised_until = models.DateTimeField(null=True, help_text="When the last of those comes back.")


class Turn(models.Model):
    """When one of the latest uses of a credential with a `rate` began."""

    pace = models.ForeignKey(Pace, models.CASCADE, related_name="+", db_index=False)
    number = models.BigIntegerField()
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pace", "number"], name="turn_number")]
