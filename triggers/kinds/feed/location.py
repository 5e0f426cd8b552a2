"""Where a feed is, and what may be sent there."""

from dataclasses import dataclass

from django.utils import timezone
from urllib3.util import make_headers

from fluxo import expressions
from fluxo.core.credentials.types import Credential
from fluxo.masking import MASK
from fluxo.outbound import OutboundError, host_matches
from fluxo.outbound.http import parse_url
from triggers.pipeline import Plan


@dataclass(frozen=True, repr=False)
class Location:
    url: str
    masked: str  # without the secret variables in it

    @classmethod
    def of(cls, plan: Plan) -> "Location":
        """Work out the trigger's URL. Raises `OutboundError` or `CredentialError`."""
        template = expressions.parse_template(plan.settings.url)
        variables = plan.catalog.variables(plan.spec.environment) if template.references else None
        scope = expressions.Scope({"Env": variables.values if variables else {}}, timezone.now())
        try:
            url = template.url(scope).strip()
        except expressions.ExpressionError as error:
            raise OutboundError(f"The URL cannot be made: {error}.", transient=False) from None
        if parse_url(url).auth:
            raise OutboundError(
                "Put the user name and password in a credential of type basic.", transient=False
            )
        return cls(url, variables.mask(url) if variables else url)

    @property
    def host(self) -> str:
        return parse_url(self.url).host or ""

    @property
    def is_secret(self) -> bool:
        return self.masked != self.url

    @property
    def identity(self) -> str:
        """Name the feed without its secrets, so that a new token keeps the state.

        A wholly secret URL is its own name.
        """
        return self.url if self.masked.startswith(MASK) else self.masked


def check_hosts(plan: Plan, location: Location) -> None:
    """Refuse a host that a credential does not allow, also if the URL only reads it through a variable."""
    used = [plan.credential()] if plan.spec.credential else []
    if location.is_secret:
        variables = plan.catalog.variables(plan.spec.environment)
        used += [
            plan.catalog.credential(slug, plan.spec.environment)
            for name, slug in variables.secret_names.items()
            if variables.values[name].strip() in location.url
        ]
    for credential in used:
        if credential.hosts and not host_matches(location.host, credential.hosts):
            allowed = ", ".join(credential.hosts)
            raise OutboundError(
                f'The credential "{credential.slug}" may go to {allowed} only, not to {location.host}.',
                transient=False,
            )


def authorization(credential: Credential) -> str:
    if credential.type == "secret":
        return f"Bearer {credential.fields.value}"
    pair = f"{credential.fields.username}:{credential.fields.password}"
    return make_headers(basic_auth=pair.encode().decode("latin-1"))["authorization"]
