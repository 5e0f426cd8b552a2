"""The types of credential. A field of type `Secret` is encrypted, and never shown or exported."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AwareDatetime, Field

from fluxo.core.models import Credential as CredentialRow
from fluxo.schema import specs
from fluxo.schema.registry import Registry


class CredentialType:
    name: str
    label: str
    Fields: type[specs.Spec]

    @property
    def secret_fields(self) -> set[str]:
        properties = self.Fields.model_json_schema()["properties"]
        return {name for name, schema in properties.items() if _is_secret(schema)}

    def connect_url(self, row: CredentialRow, environment: str) -> str | None:
        """Return the URL that the Connect button posts to, if this type needs the user's consent."""
        return None

    def panel(self, row: CredentialRow) -> str:
        """Give safe HTML for the credential's page in the console."""
        return ""

    def test(self, credential: "Credential") -> str | None:
        """Try the credential and say what was reached; None if there is nothing to try it on.

        Raises `CredentialError`, or an `OutboundError`, to say what is wrong.
        """
        return None


def _is_secret(schema: dict[str, Any]) -> bool:
    return schema.get("x-widget") == "secret" or any(map(_is_secret, schema.get("anyOf", ())))


@dataclass(frozen=True, repr=False)
class Credential:
    """A credential, decrypted, as it is in one environment."""

    organization_id: int
    slug: str
    type: str
    environment: str
    hosts: list[str]
    fields: Any  # an instance of the type's `Fields`
    secrets: frozenset[str]
    row_id: int = 0
    place: str = ""  # the environment if the credential has values per environment
    rate: specs.Rate | None = None


credential_types: Registry[CredentialType] = Registry("credential type")


class SecretFields(specs.Spec):
    value: specs.Secret = Field(description="The key, token or URL itself.")
    previous: Annotated[str | None, Field(min_length=1, repr=False), specs.Hint(widget="secret")] = Field(
        None, description="While you rotate a webhook's key: the old value."
    )
    previous_until: AwareDatetime | None = Field(
        None, description="Webhooks accept the old value until then, such as 2027-03-01T12:00Z."
    )
    verify_token: Annotated[str | None, Field(min_length=1, repr=False), specs.Hint(widget="secret")] = Field(
        None, description="For a webhook with auth: meta, the verify token that you also give to Meta."
    )


class BasicFields(specs.Spec):
    username: str = Field(min_length=1, description="The user name for HTTP Basic authentication.")
    password: specs.Secret = Field(description="Its password.")


@credential_types.register
class SecretType(CredentialType):
    name, label, Fields = "secret", "Secret: a key, a token or a secret URL", SecretFields


@credential_types.register
class BasicType(CredentialType):
    name, label, Fields = "basic", "User name and password", BasicFields
