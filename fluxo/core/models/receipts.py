from django.db import models
from django.utils import timezone


class Receipt(models.Model):
    """A form that was sent. Its key is what makes a repeat have no second effect."""

    key = models.UUIDField(primary_key=True)
    is_done = models.BooleanField(default=False)
    location = models.TextField(blank=True, help_text="The page that it led to.")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
