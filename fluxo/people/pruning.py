from django.utils import timezone

from fluxo.db import history
from fluxo.people.models import CacheEntry, Invitation
from fluxo.work import periodic


@periodic.prune.add
def prune_people() -> None:
    periodic.delete_in_batches(Invitation.objects.filter(expires_at__lt=history.kept_since()))
    periodic.delete_in_batches(CacheEntry.objects.filter(expires__lt=timezone.now()))
