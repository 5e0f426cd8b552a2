from django.db import models


class Caller(models.Model):
    """Whoever waits for the response to one event, and that response once a `respond` step has given it."""

    event = models.UUIDField(primary_key=True)
    waiting = models.IntegerField(default=1, help_text="Open connections: the call's, and its duplicates'.")
    gone_at = models.DateTimeField(
        help_text="After this none is open, even if a crash kept it from saying so."
    )
    response = models.TextField(null=True, help_text="Encrypted, since it may hold secrets.")
