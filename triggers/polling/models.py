from django.db import models

from fluxo.db.fields import JsonText
from runs.models import UNCHECKED
from triggers.models import Trigger


class Stored(models.Model):
    """One entry of a trigger's store.

    Keys are bytes, which both databases sort alike and which may hold NUL. An index cannot hold a key
    of any length, so each is cut in two; the tail is nearly always empty.
    """

    digest = models.UUIDField(primary_key=True, help_text="Of the trigger and the key.")
    trigger = models.ForeignKey(Trigger, **UNCHECKED)
    key_head = models.BinaryField()
    key_tail = models.BinaryField()
    alt_head = models.BinaryField(null=True)
    alt_tail = models.BinaryField()
    value = JsonText(null=True)
    primed = models.BooleanField()

    class Meta:
        indexes = [
            models.Index(fields=["trigger", "key_head", "digest"], name="stored_by_key"),
            models.Index(
                fields=["trigger", "alt_head", "digest"],
                condition=models.Q(alt_head__isnull=False),
                name="stored_by_alt",
            ),
        ]


class Waiting(models.Model):
    """An item that was found and has not fired yet. The row goes in the transaction that gives its verdict."""

    key = models.UUIDField(primary_key=True)
    trigger = models.ForeignKey(Trigger, **UNCHECKED)
    poll = models.UUIDField(
        db_column="look", help_text="The trigger run that found it: earlier polls' items go first."
    )
    date = models.DateTimeField()
    id_key = models.UUIDField(help_text="A digest of the event id.")
    source = models.UUIDField()
    found = JsonText()
    failures = models.IntegerField(default=0, help_text="How often loading it failed.")

    class Meta:
        indexes = [models.Index(fields=["trigger", "poll", "date", "key"], name="waiting_in_order")]
