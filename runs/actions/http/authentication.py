"""The credentials of an `http` step: which it uses, where they may go, and how they are sent."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from django.utils import timezone
from standardwebhooks import Webhook
from standardwebhooks.webhooks import EmptyWebhookSecretError

from fluxo.core.credentials import rates, sending
from fluxo.core.credentials.types import Credential
from fluxo.core.variables import credentials_read
from fluxo.failures import Failure
from fluxo.outbound import OutboundError, Response
from fluxo.outbound.http import listed
from runs.actions.base import StepContext, StepError
from runs.actions.http.request import Request
from runs.actions.http.settings import Settings


def credentials_used(settings: Settings, secret_variables: Mapping[str, str]) -> Iterator[str]:
    """Yield the names of the step's own credentials, and of those behind the variables that it reads."""
    yield from filter(None, (settings.credential, settings.sign_with))
    yield from credentials_read(settings, secret_variables)


def allows_any(hosts: Iterable[str]) -> bool:
    return any(not pattern.strip("*?.") for pattern in hosts)


def needs_hosts(credential: str) -> str:
    return f'With `hosts: "*"`, the credential "{credential}" needs `hosts` of its own, or data could send it anywhere.'


def send_authenticated(step: StepContext, request: Request, send: Callable[[str], Response]) -> Response:
    """Add the headers of the step's credentials to the request, and call `send` with the URL to use."""
    settings, secret_variables = step.settings, step.catalog.variables(step.run.environment).secret_names
    used = {
        name: step.credential(name, take_turn=False) for name in credentials_used(settings, secret_variables)
    }
    for name, credential in used.items():
        if not sending.hosts_of(credential) and allows_any(settings.hosts):
            raise StepError(needs_hosts(name))
        sending.check_host(credential, request.url)
    listed(request.url, settings.hosts)

    def signed(how: sending.Authorized) -> Response:
        # Only now, or requests that waited for one token would all arrive together.
        for credential in () if how.is_repeat else used.values():
            rates.take_turn(credential)
        step.mask = step.mask.plus([how.secret])
        request.headers.update(how.headers)
        if settings.sign_with:
            request.headers.update(_signature(step, used[settings.sign_with], request.content or b""))
        return send(how.url)

    if not settings.credential:
        return signed(sending.Authorized(request.url, {}, ""))
    try:
        return sending.send(used[settings.credential], request.url, signed, settings.credential_header)
    except (StepError, OutboundError):
        raise
    except Failure as error:  # of getting a token
        raise StepError(
            str(error), transient=error.transient, retry_after=error.retry_after or None
        ) from None


def _signature(step: StepContext, credential: Credential, body: bytes) -> dict[str, str]:
    key, now = str(step.idempotency_key), timezone.now()
    try:
        signature = Webhook(credential.fields.value).sign(key, now, body)
    except (ValueError, EmptyWebhookSecretError):
        raise StepError(
            f'"{credential.slug}" is not a Standard Webhooks secret: whsec_ and then base64.'
        ) from None
    return {"webhook-id": key, "webhook-timestamp": str(int(now.timestamp())), "webhook-signature": signature}
