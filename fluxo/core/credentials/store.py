"""Stores credentials. A row's `definition` holds what may be shown, and `sealed` holds the secrets.

Both hold fields by *place*: "" for those of every environment, else the environment's name.
"""

from contextlib import suppress
from typing import Any

from django.db import transaction

from fluxo.core.credentials import vault
from fluxo.core.credentials.types import Credential, CredentialType, credential_types
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.definitions import cache
from fluxo.core.models import Credential as CredentialRow
from fluxo.core.models import Grant
from fluxo.schema.problems import Refused
from fluxo.schema.specs import Rate

SHARED = ""
_OWN_RATE = "fluxo.rate"
Places = dict[str, dict[str, Any]]


def rate_key(kind: CredentialType) -> str:
    """Name the key of Fluxo's `rate`. A package's own field of that name keeps it."""
    fields = kind.Fields.model_fields
    return _OWN_RATE if any((field.alias or name) == "rate" for name, field in fields.items()) else "rate"


def places(entry: dict[str, Any], kind: CredentialType) -> Places:
    frame = ("type", "hosts", "environments", rate_key(kind), _OWN_RATE)
    shared = {key: value for key, value in entry.items() if key not in frame}
    return {
        SHARED: shared,
        **{name: dict(own or {}) for name, own in (entry.get("environments") or {}).items()},
    }


def fields_in(environment: str, *layers: Places) -> dict[str, Any]:
    return {
        key: value
        for place in (SHARED, environment)
        for layer in layers
        for key, value in layer.get(place, {}).items()
    }


def open_credential(row: CredentialRow, environment: str) -> Credential:
    listed = row.definition.get("environments")
    if listed and environment not in listed:
        raise CredentialError(f'The credential "{row.slug}" has no value for the environment {environment}.')
    secrets = vault.unseal(row.sealed)
    kind = credential_types[row.definition["type"]]
    try:
        fields = kind.Fields.read(fields_in(environment, places(row.definition, kind), secrets))
    except Refused as refusal:
        raise CredentialError(f'The credential "{row.slug}" is not complete. {refusal}') from None
    values = frozenset(map(str, fields_in(environment, secrets).values()))
    rate = row.definition.get(rate_key(kind))
    return Credential(
        row.organization_id,
        row.slug,
        kind.name,
        environment,
        row.definition.get("hosts", []),
        fields,
        values,
        row_id=row.pk,
        place=environment if listed else SHARED,
        rate=Rate.read(rate) if rate else None,
    )


def reseal_all() -> int:
    """Encrypt every credential again under the current key."""
    with transaction.atomic():
        cache.changed()
        rows = list(CredentialRow.objects.exclude(sealed=""))
        for row in rows:
            row.sealed = vault.seal(vault.unseal(row.sealed))
            row.save(update_fields=["sealed"])
        for grant in Grant.objects.select_for_update().exclude(sealed=""):
            with suppress(CredentialError):  # under a lost key; the next Connect replaces it
                grant.sealed = vault.seal(vault.unseal(grant.sealed))
                grant.save(update_fields=["sealed"])
    return len(rows)
