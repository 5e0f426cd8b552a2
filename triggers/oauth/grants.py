"""The tokens of a credential, stored encrypted for all workers.

Each token is filed under a digest of the settings that it came from. So an edit needs no cleaning up, a worker
that still has the old settings harms nothing, and a file's used-up refresh token leads to its latest successor.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TypeVar

import msgspec
from django.db import transaction
from django.utils import timezone

from fluxo.core.credentials import vault
from fluxo.core.credentials.types import Credential
from fluxo.core.models import Grant
from fluxo.db.keys import digest

T = TypeVar("T")
_MOST_KEPT = 8


class Token(msgspec.Struct):
    value: str
    renew_at: datetime | None = None  # None if the provider named no end
    expires_at: datetime | None = None

    @property
    def is_fresh(self) -> bool:
        return self.renew_at is None or timezone.now() < self.renew_at

    @property
    def is_valid(self) -> bool:
        return self.expires_at is None or timezone.now() < self.expires_at


class Connection(msgspec.Struct):
    """What a user's consent gave: a refresh token, or from some providers only one lasting access token."""

    refresh_token: str | None = None
    only_token: Token | None = None


class FailedRenewal(msgspec.Struct):
    """The latest renewal's failure, for those who waited for it and for Needs attention."""

    id: str
    settings: str
    service: str
    message: str
    transient: bool = False
    needs_consent: bool = False
    retry_after: timedelta | None = None


class Contents(msgspec.Struct):
    connections: dict[str, Connection] = {}
    tokens: dict[str, Token] = {}
    failure: FailedRenewal | None = None

    @classmethod
    def of(cls, grant: Grant) -> "Contents":
        try:
            return msgspec.convert(vault.unseal(grant.sealed), cls) if grant.sealed else cls()
        except vault.CredentialError:  # its key is lost, and connecting again must work
            return cls()

    def connection(self, credential: Credential) -> Connection:
        return self.connections.get(_client_key(credential)) or Connection(credential.fields.refresh_token)

    def connect(self, credential: Credential, connection: Connection) -> None:
        _put(self.connections, _client_key(credential), connection)

    def token(self, credential: Credential, service: str) -> Token | None:
        return self.tokens.get(f"{settings_key(credential)} {service}")

    def keep(self, credential: Credential, service: str, token: Token) -> None:
        _put(self.tokens, f"{settings_key(credential)} {service}", token)

    def failure_of(self, credential: Credential) -> FailedRenewal | None:
        return self.failure if self.failure and self.failure.settings == settings_key(credential) else None


def row_of(credential: Credential) -> Grant:
    return Grant.objects.get_or_create(credential_id=credential.row_id, place=credential.place)[0]


@contextmanager
def changing(credential: Credential) -> Iterator[tuple[Contents, Grant]]:
    with transaction.atomic():
        locked = Grant.objects.select_for_update()
        grant, _ = locked.get_or_create(credential_id=credential.row_id, place=credential.place)
        contents = Contents.of(grant)
        yield contents, grant
        is_refused = contents.failure is not None and not contents.failure.transient
        grant.refused_at = (grant.refused_at or timezone.now()) if is_refused else None
        grant.sealed, grant.version = vault.seal(contents), grant.version + 1
        grant.save()


def settings_key(credential: Credential) -> str:
    return digest(credential.type, credential.fields.model_dump_json()).hex


def _client_key(credential: Credential) -> str:
    """Leave out what can change while a refresh token stays good, such as the client's secret."""
    fields = credential.fields
    return digest(
        credential.type, getattr(fields, "token_url", ""), fields.client_id, fields.refresh_token
    ).hex


def _put(entries: dict[str, T], key: str, value: T) -> None:
    entries.pop(key, None)
    entries[key] = value
    for oldest in list(entries)[:-_MOST_KEPT]:
        del entries[oldest]
