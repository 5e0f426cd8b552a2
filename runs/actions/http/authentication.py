"""The credentials of an `http` step: which it uses, where they may go, and how they are sent."""

import base64
from collections.abc import Iterable, Iterator, Mapping

from django.utils import timezone
from standardwebhooks import Webhook
from standardwebhooks.webhooks import EmptyWebhookSecretError

from fluxo import outbound
from fluxo.core.credentials.types import Credential
from fluxo.outbound.http import parse_url
from fluxo.schema import specs
from runs.actions.base import StepContext, StepError
from runs.actions.http.request import Request
from runs.actions.http.settings import Settings


def credentials_used(settings: Settings, secret_variables: Mapping[str, str]) -> Iterator[str]:
    """Yield the names of the step's own credentials, and of those behind the variables that it reads."""
    yield from filter(None, (settings.credential, settings.sign_with))
    if secret_variables:
        read = [each.path[1:2] for _, each in specs.references(settings) if each.starts_at("Env")]
        for variable, credential in secret_variables.items():
            if any(not path or str(path[0]).casefold() == variable.casefold() for path in read):
                yield credential


def allows_any(hosts: Iterable[str]) -> bool:
    return any(not pattern.strip("*?.") for pattern in hosts)


def needs_hosts(credential: str) -> str:
    return f'With `hosts: "*"`, the credential "{credential}" needs `hosts` of its own, or data could send it anywhere.'


def authenticate(step: StepContext, request: Request) -> None:
    """Add the headers of the step's credentials, unless one of them may not go to the request's host."""
    settings, host = step.settings, parse_url(request.url).host or ""
    for name in credentials_used(settings, step.catalog.variables(step.run.environment).secret_names):
        hosts = step.credential(name).hosts
        if not hosts and allows_any(settings.hosts):
            raise StepError(needs_hosts(name))
        if hosts and not outbound.host_matches(host, hosts):
            raise StepError(f'The credential "{name}" may go to {", ".join(hosts)} only, not to {host}.')
    if settings.credential:
        request.headers.update(_authorization(step, step.credential(settings.credential)))
    if settings.sign_with:
        request.headers.update(_signature(step, step.credential(settings.sign_with), request.content or b""))


def _authorization(step: StepContext, credential: Credential) -> dict[str, str]:
    if credential.type == "basic":
        pair = base64.b64encode(
            f"{credential.fields.username}:{credential.fields.password}".encode()
        ).decode()
        step.mask = step.mask.plus([pair])
        return {"Authorization": f"Basic {pair}"}
    if header := step.settings.credential_header:
        return {header: credential.fields.value}
    return {"Authorization": f"Bearer {credential.fields.value}"}


def _signature(step: StepContext, credential: Credential, body: bytes) -> dict[str, str]:
    key, now = str(step.idempotency_key), timezone.now()
    try:
        signature = Webhook(credential.fields.value).sign(key, now, body)
    except (ValueError, EmptyWebhookSecretError):
        raise StepError(
            f'"{credential.slug}" is not a Standard Webhooks secret: whsec_ and then base64.'
        ) from None
    return {"webhook-id": key, "webhook-timestamp": str(int(now.timestamp())), "webhook-signature": signature}
