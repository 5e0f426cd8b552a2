"""Encrypts stored data again under the current key, while workers go on writing it."""

from django.db import models, transaction

from fluxo.core.credentials import vault

_AT_ONCE = 20


def reseal_column(model: type[models.Model], column: str) -> None:
    """Encrypt again a text column that holds what `vault.seal` gave, or nothing."""
    remaining = rows = model._base_manager.filter(**{f"{column}__gt": ""}).order_by("pk")
    while batch := list(remaining.values_list("pk", column)[:_AT_ONCE]):
        fresh = [(pk, old, vault.seal(vault.unseal(old))) for pk, old in batch]
        with transaction.atomic():
            for pk, old, new in fresh:
                # A value that was replaced meanwhile is left as it is.
                rows.filter(pk=pk, **{column: old}).update(**{column: new})
        remaining = rows.filter(pk__gt=batch[-1][0])
