"""Access tokens, renewed by one worker for all.

A provider that rotates refresh tokens revokes the whole grant when one is used twice. So whoever finds the access
token old takes a lease on the credential's `Grant`, asks the provider outside any transaction, and stores both new
tokens before it uses one. The others go on with the old token while it is valid, else they wait and share the
outcome, also a failure.
"""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import Protocol
from uuid import UUID, uuid4

from django.utils import timezone

from fluxo import db
from fluxo.core.credentials.types import Credential
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.models import Grant
from fluxo.failures import Failure
from fluxo.outbound import Deadline
from triggers.oauth import grants, token_endpoint
from triggers.oauth.grants import Connection, Contents, FailedRenewal
from triggers.oauth.token_endpoint import Granted, TokenRequest
from triggers.polling.source import PollFailed, Reconnect

_LEASE = timedelta(seconds=token_endpoint.SECONDS + 10)
_LONGEST_WAIT_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 0.25
_TRIES_TO_STORE = 20


class Issuer(Protocol):
    def needs_consent(self, fields: object) -> bool: ...

    def renewal(self, credential: Credential, service: str, refresh_token: str | None) -> TokenRequest: ...


def access_token(issuer: Issuer, credential: Credential, service: str) -> str:
    """Return a valid token. Raises `Reconnect`, `PollFailed`, `OutboundError` or `CredentialError`."""
    grant = grants.row_of(credential)
    contents = Contents.of(grant)
    earlier_failure, deadline, pause = contents.failure, Deadline(_LONGEST_WAIT_SECONDS), 0.01
    try:
        while True:
            only = (
                contents.connection(credential).only_token
                if issuer.needs_consent(credential.fields)
                else None
            )
            token, failure = only or contents.token(credential, service), contents.failure_of(credential)
            if token and (token.is_fresh or (only and token.is_valid)):
                return token.value
            if failure and failure != earlier_failure and failure.service == service:
                raise _as_error(failure)
            if lease := _claim(grant):
                return _renew(issuer, credential, service, contents, lease)
            if token and token.is_valid and grant.lease:
                return token.value
            if deadline.passed:
                raise PollFailed(f'Another worker is still renewing the credential "{credential.slug}".')
            db.release()
            time.sleep(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS))
            contents = Contents.of(grant := grants.row_of(credential))
    finally:
        db.release()


def forget(credential: Credential, token: str | None = None) -> None:
    """Drop this access token, or all of them. One that another worker has got meanwhile stays."""

    def remaining(contents: Contents) -> dict[str, grants.Token]:
        return {key: each for key, each in contents.tokens.items() if token and each.value != token}

    if (seen := Contents.of(grants.row_of(credential))).tokens != remaining(seen):
        with grants.changing(credential) as (contents, _):
            contents.tokens = remaining(contents)
    db.release()


def report_refusal(credential: Credential, service: str, token: str) -> None:
    """Learn of a 401. A token that cannot be renewed is kept, since the 401 may be about one request only."""
    forget(credential, token)
    only = Contents.of(grants.row_of(credential)).connection(credential).only_token
    if only and only.value == token:
        error = Reconnect(
            "The access token was refused with 401, and cannot be renewed. "
            f'Reconnect the credential "{credential.slug}".'
        )
        with grants.changing(credential) as (contents, _):
            contents.failure = _as_failure(credential, service, error)
        raise error


def store_consent(credential: Credential, service: str, granted: Granted) -> None:
    with grants.changing(credential) as (contents, _):
        only = None if granted.refresh_token else granted.token
        contents.connect(credential, Connection(granted.refresh_token, only))
        contents.tokens, contents.failure = {}, None
        if not only:
            contents.keep(credential, service, granted.token)


def _claim(grant: Grant) -> UUID | None:
    """Take the lease, unless another worker has it or the tokens have changed since `grant` was read."""
    now, lease = timezone.now(), uuid4()
    if grant.lease and grant.leased_at and abs(now - grant.leased_at) < _LEASE:
        return None
    as_read = Grant.objects.filter(pk=grant.pk, version=grant.version, lease=grant.lease)
    return lease if as_read.update(lease=lease, leased_at=now) else None


def _renew(issuer: Issuer, credential: Credential, service: str, before: Contents, lease: UUID) -> str:
    used, old = before.connection(credential), before.token(credential, service)
    db.release()
    try:
        granted = token_endpoint.redeem(credential, _request(issuer, credential, service, used))
    except (Failure, CredentialError) as error:
        failure = _as_failure(credential, service, error)
        _store(credential, lease, used, lambda contents: setattr(contents, "failure", failure))
        if failure.transient and old and old.is_valid:
            return old.value
        raise

    def succeed(contents: Contents) -> None:
        if granted.refresh_token and issuer.needs_consent(credential.fields):
            contents.connect(credential, Connection(granted.refresh_token))
        contents.keep(credential, service, granted.token)
        contents.failure = None

    _store(credential, lease, used, succeed)
    return granted.token.value


def _request(issuer: Issuer, credential: Credential, service: str, connection: Connection) -> TokenRequest:
    if not issuer.needs_consent(credential.fields):
        return issuer.renewal(credential, service, None)
    if connection.refresh_token:
        return issuer.renewal(credential, service, connection.refresh_token)
    if connection.only_token:
        raise Reconnect(
            "The access token has expired, and the provider gave no refresh token; "
            f'it may want a scope such as offline_access. Reconnect the credential "{credential.slug}".'
        )
    raise CredentialError(
        f'The credential "{credential.slug}" is not connected yet: press Connect on its page.'
    )


def _store(credential: Credential, lease: UUID, used: Connection, change: Callable[[Contents], None]) -> None:
    """Store a renewal's outcome. A rotated token exists nowhere else, so a short outage must not lose it."""
    for tries_left in reversed(range(_TRIES_TO_STORE)):
        try:
            with grants.changing(credential) as (contents, grant):
                # Even if the lease has run out, but never over a Connect or a renewal that came meanwhile.
                if contents.connection(credential) == used:
                    change(contents)
                if grant.lease == lease:
                    grant.lease = grant.leased_at = None
            return
        except db.UNAVAILABLE:
            if not tries_left:
                raise
            db.release()
            time.sleep(1)


def _as_failure(credential: Credential, service: str, error: Exception) -> FailedRenewal:
    return FailedRenewal(
        id=uuid4().hex,
        settings=grants.settings_key(credential),
        service=service,
        message=str(error),
        transient=isinstance(error, Failure) and error.transient,
        needs_consent=isinstance(error, Reconnect),
        retry_after=error.retry_after if isinstance(error, Failure) else None,
    )


def _as_error(failure: FailedRenewal) -> Exception:
    if failure.transient:
        return PollFailed(failure.message, retry_after=failure.retry_after or timedelta())
    return Reconnect(failure.message) if failure.needs_consent else CredentialError(failure.message)
