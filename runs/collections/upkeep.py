"""Pruning and key rotation. An expired item is absent at once; pruning only frees its space."""

from django.utils import timezone

from fluxo.core.credentials import rotation, vault
from fluxo.db import history
from fluxo.work import periodic
from runs.collections.models import Collection, Item

vault.resealers.append(lambda: rotation.reseal_column(Item, "sealed"))


@periodic.prune.add
def prune_items() -> None:
    periodic.delete_in_batches(Item.objects.filter(expires_at__lte=timezone.now()))
    # Until then a removed collection can return with its items, as after a mistaken --prune.
    for collection in Collection.objects.filter(removed_at__lt=history.kept_since()):
        periodic.delete_in_batches(Item.objects.filter(collection=collection))
