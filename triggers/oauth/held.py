"""The access tokens that this process holds. They are never stored."""

import time
from uuid import UUID

from fluxo.core.credentials.types import Credential
from fluxo.db.keys import digest

_RENEW_EARLY_SECONDS = 120
_tokens: dict[UUID, dict[str, tuple[str, float]]] = {}


def get(credential: Credential, service: str) -> str | None:
    token, good_until = _tokens.get(_key(credential), {}).get(service, (None, 0))
    return token if time.time() < good_until else None


def put(credential: Credential, service: str, token: str, seconds: int) -> None:
    _tokens.setdefault(_key(credential), {})[service] = token, time.time() + seconds - _RENEW_EARLY_SECONDS


def forget(credential: Credential) -> None:
    _tokens.pop(_key(credential), None)


def _key(credential: Credential) -> UUID:
    # Without the refresh token: Microsoft replaces it at every use, so two workers would renew in turns for ever.
    fields = credential.fields.model_dump_json(exclude={"refresh_token"})
    return digest(credential.organization_id, credential.slug, credential.environment, fields)
