import base64
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlencode

import urllib3
from django.utils import timezone
from pydantic import BeforeValidator, Field, model_validator
from standardwebhooks import Webhook
from standardwebhooks.webhooks import EmptyWebhookSecretError

from fluxo import jsontext, outbound
from fluxo.core.catalog import Catalog
from fluxo.core.credentials.types import Credential
from fluxo.expressions import as_text, parse_template, show
from fluxo.masking import MASK
from fluxo.outbound.http import parse_url
from fluxo.schema import specs
from fluxo.schema.problems import Problem
from fluxo.work import queues
from runs.actions.base import Action, Output, StepContext, StepError, actions
from runs.actions.files import is_file, read_file

_BODIES = ("json_body", "form", "body", "multipart")
_CREDENTIAL_TYPES = {"credential": ("secret", "basic"), "sign_with": ("secret",)}
_SECRET_HEADERS = ("set-cookie", "authorization")
Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"],
    BeforeValidator(lambda method: str(method).upper()),
]
Fields = dict[str, Annotated[specs.Structure, specs.Hint(widget="template")]]


class Settings(specs.Spec):
    method: Method | None = Field(None, description="By default POST with a body, else GET.")
    url: specs.Template = Field(description="Values other than {Env.…} are percent-encoded.")
    headers: Fields = {}
    json_body: specs.Structure = Field(None, alias="json", title="JSON body")
    form: Fields | None = Field(None, title="Form body")
    body: specs.LongTemplate | None = Field(None, title="Text body")
    multipart: Fields | None = Field(None, description="A file or an attachment becomes a file part.")
    credential: Annotated[specs.CredentialName, specs.Hint(types=["secret", "basic"])] | None = None
    credential_header: str | None = Field(
        None, description="Send a secret in this header instead of as Bearer."
    )
    sign_with: Annotated[specs.CredentialName, specs.Hint(types=["secret"])] | None = Field(
        None, description="Sign as Standard Webhooks, with a whsec_… secret."
    )
    timeout: specs.Duration = Field(timedelta(seconds=30), le=timedelta(minutes=10))
    max_response_size: specs.Size = Field(1024**2, le=20 * 1024**2)

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        if sum(getattr(self, name) is not None for name in _BODIES) > 1:
            raise ValueError("Give only one of json, form, body and multipart.")
        return self


@actions.register
class Http(Action):
    name, label, Settings, queue = "http", "Call an HTTP URL", Settings, queues.WEB_REQUESTS

    def check(self, settings: Any, catalog: Catalog, environment: str | None) -> Iterable[Problem]:
        for field, types in _CREDENTIAL_TYPES.items():
            if name := getattr(settings, field):
                yield from (
                    problem.under(field) for problem in catalog.credential_problems(name, types, environment)
                )

    def execute(self, step: StepContext) -> Output:
        settings, url = step.settings, step.url(step.settings.url)
        content_type, body = _body(step)
        headers = urllib3.HTTPHeaderDict({"Idempotency-Key": str(step.idempotency_key)})
        if content_type:
            headers["Content-Type"] = content_type
        headers.update(
            {
                name: as_text(value)
                for name, value in step.value(settings.headers).items()
                if value is not None
            }
        )
        _check_secret_variables(step, url)
        if settings.credential:
            headers.update(_authorization(step, _credential_for(step, settings.credential, url)))
        if settings.sign_with:
            headers.update(_signature(step, _credential_for(step, settings.sign_with, url), body or b""))
        response = outbound.request(
            settings.method or ("GET" if body is None else "POST"),
            url,
            headers=headers,
            body=body,
            timeout=settings.timeout.total_seconds(),
            max_size=settings.max_response_size,
            same_host_only=bool(step.mask.secrets),
        )
        output = _output(response)
        if not response.ok:
            said = f": {show(step.mask(response.text.strip()))}" if response.body.strip() else ""
            message = f"{parse_url(url).host} answered {response.status}{said}."
            raise StepError(
                message, transient=response.transient, retry_after=response.retry_after, output=output
            )
        return output


def _pairs(fields: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        yield from (
            (name, each) for each in (value if isinstance(value, list) else [value]) if each is not None
        )


def _part(value: Any) -> Any:
    if not is_file(value):
        return as_text(value)
    file = read_file(value)
    return file.name, file.content, file.content_type


def _body(step: StepContext) -> tuple[str | None, bytes | None]:
    settings = step.settings
    if settings.json_body is not None:
        return "application/json", jsontext.encode(step.value(settings.json_body))
    if settings.form is not None:
        pairs = [(name, as_text(value)) for name, value in _pairs(step.value(settings.form))]
        return "application/x-www-form-urlencoded", urlencode(pairs).encode()
    if settings.multipart is not None:
        parts = [(name, _part(value)) for name, value in _pairs(step.value(settings.multipart))]
        # A fixed boundary keeps every attempt's bytes the same, as idempotent receivers demand.
        body, content_type = urllib3.encode_multipart_formdata(parts, boundary=step.idempotency_key.hex)
        return content_type, body
    if settings.body is not None:
        value = parse_template(settings.body).value(step.scope)
        if is_file(value):
            file = read_file(value)
            return file.content_type, file.content
        return "text/plain; charset=utf-8", as_text(value).encode()
    return None, None


def _credential_for(step: StepContext, name: str, url: str) -> Credential:
    credential, host = step.credential(name), parse_url(url).host or ""
    if credential.hosts and not outbound.host_matches(host, credential.hosts):
        raise StepError(
            f'The credential "{name}" may go to {", ".join(credential.hosts)} only, not to {host}.'
        )
    return credential


def _check_secret_variables(step: StepContext, url: str) -> None:
    """A variable that names a credential is bound to that credential's hosts too."""
    if secret := step.catalog.variables(step.run.environment).secret_names:
        used = [
            reference.path[1:2]
            for _, reference in specs.references(step.settings)
            if reference.starts_at("Env")
        ]
        for variable, credential in secret.items():
            if any(not path or str(path[0]).casefold() == variable.casefold() for path in used):
                _credential_for(step, credential, url)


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


def _output(response: outbound.Response) -> Output:
    headers = {name: MASK if name in _SECRET_HEADERS else value for name, value in response.headers.items()}
    return {"status": response.status, "headers": headers, "json": response.json(), "text": response.text}
