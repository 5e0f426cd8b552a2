from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from fluxo.core.models import Receipt
from fluxo.work import periodic


@periodic.prune.add
def prune_receipts() -> None:
    """Keep a receipt as long as a session lasts, since a form of an earlier session is refused anyway."""
    oldest = timezone.now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)
    periodic.delete_in_batches(Receipt.objects.filter(created_at__lt=oldest))
