"""Stores credentials. A row's `definition` holds what may be shown, and `sealed` holds the secrets.

Both hold fields by *place*: "" for those of every environment, else the environment's name.
"""

from typing import Any

from django.db import transaction

from fluxo.core.credentials import vault
from fluxo.core.credentials.types import Credential, credential_types
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.definitions import cache
from fluxo.core.models import Credential as CredentialRow
from fluxo.schema.problems import Refused

SHARED = ""
FRAME = ("type", "hosts", "environments")
Places = dict[str, dict[str, Any]]


def places(entry: dict[str, Any]) -> Places:
    shared = {key: value for key, value in entry.items() if key not in FRAME}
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
        fields = kind.Fields.read(fields_in(environment, places(row.definition), secrets))
    except Refused as refusal:
        raise CredentialError(f'The credential "{row.slug}" is not complete. {refusal}') from None
    values = frozenset(map(str, fields_in(environment, secrets).values()))
    return Credential(
        row.organization_id, row.slug, kind.name, environment, row.definition.get("hosts", []), fields, values
    )


def store_secrets(credential: Credential, **secrets: str) -> None:
    """Save secrets that a provider handed out, such as a refresh token."""
    with transaction.atomic():
        cache.changed()
        row = CredentialRow.objects.get(organization_id=credential.organization_id, slug=credential.slug)
        stored = vault.unseal(row.sealed)
        stored.setdefault(
            credential.environment if row.definition.get("environments") else SHARED, {}
        ).update(secrets)
        row.sealed = vault.seal(stored)
        row.save(update_fields=["sealed"])


def reseal_all() -> int:
    """Encrypt every credential again under the current key."""
    with transaction.atomic():
        cache.changed()
        rows = list(CredentialRow.objects.exclude(sealed=""))
        for row in rows:
            row.sealed = vault.seal(vault.unseal(row.sealed))
            row.save(update_fields=["sealed"])
    return len(rows)
