"""Pruning and key rotation. An expired item is absent at once; pruning only frees its space."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from fluxo.core.credentials import rotation, vault
from fluxo.db import history
from fluxo.work import periodic
from runs.collections.models import Collection, Item

_AT_ONCE = 500

vault.resealers.append(lambda: rotation.reseal_column(Item, "sealed"))


def _delete_some(rows: QuerySet[Item]) -> int:
    """Skip the items that a worker is putting anew, since that worker may be waiting for one of the others."""
    with transaction.atomic():
        keys = list(rows.select_for_update(skip_locked=True).values_list("pk", flat=True)[:_AT_ONCE])
        return Item.objects.filter(pk__in=keys).delete()[0]


@periodic.prune.add
def prune_items() -> None:
    expired = Item.objects.filter(expires_at__lte=timezone.now())
    while _delete_some(expired):
        pass
    # Until then a removed collection can return with its items, as after a mistaken --prune.
    for collection in Collection.objects.filter(removed_at__lt=history.kept_since()):
        periodic.delete_in_batches(Item.objects.filter(collection=collection))
