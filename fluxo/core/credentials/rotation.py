"""Encrypts stored data again under the current key, while workers go on writing it."""

from django.db import models

from fluxo.core.credentials import vault

_AT_ONCE = 20


def reseal_column(model: type[models.Model], column: str) -> None:
    """Encrypt again a text column that holds what `vault.seal` gave, or nothing."""
    remaining = rows = model._base_manager.filter(**{f"{column}__gt": ""}).order_by("pk")
    while batch := list(remaining.values_list("pk", column)[:_AT_ONCE]):
        for pk, old in batch:
            # One row a transaction, so that no worker deadlocks with this. A value replaced meanwhile is left.
            rows.filter(pk=pk, **{column: old}).update(**{column: vault.seal(vault.unseal(old))})
        remaining = rows.filter(pk__gt=batch[-1][0])
