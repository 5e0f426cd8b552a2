"""What an `http` step takes."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fluxo.core.credentials.sending import HTTP_TYPES
from fluxo.schema import specs

_BODIES = ("json_body", "form", "body", "multipart")
Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"],
    BeforeValidator(lambda method: str(method).upper()),
]
Value = Annotated[specs.Structure, specs.Hint(widget="template")]
Fields = dict[str, Value]


class Settings(specs.Spec):
    method: Method | None = Field(None, description="By default POST with a body, else GET.")
    url: specs.Template = Field(description="Values other than {Env.…} are percent-encoded.")
    query: Fields = Field(
        {}, description="Added to the URL. A list repeats the name, and null leaves it out."
    )
    headers: Fields = {}
    json_body: specs.Structure = Field(None, alias="json", title="JSON body")
    form: Fields | None = Field(None, title="Form body")
    form_style: Literal["json", "brackets"] = Field(
        "json", description="How maps in the form are sent: as JSON text, or as a[b]=c."
    )
    body: specs.LongTemplate | None = Field(None, title="Text body", description="Text, or one file.")
    multipart: Fields | None = Field(None, description="A file or an attachment becomes a file part.")
    credential: Annotated[specs.CredentialName, specs.Hint(types=[*HTTP_TYPES, "fluxo.oauth2"])] | None = None
    credential_header: str | None = Field(
        None, description="Send a secret in this header instead of as Bearer."
    )
    sign_with: Annotated[specs.CredentialName, specs.Hint(types=["secret"])] | None = Field(
        None, description="Sign as Standard Webhooks, with a whsec_… secret."
    )
    cookies: Value = Field(None, description="Those of an earlier result, such as {Steps.login.cookies}.")
    hosts: specs.Hosts = Field(
        [], description="Call these hosts only. A url that is one reference is then used as it is."
    )
    accept: Annotated[list[Annotated[int, Field(ge=200, le=599)]], specs.OneOrMore] = Field(
        [], description="Further statuses that count as success, and are not followed."
    )
    timeout: specs.Duration = Field(timedelta(seconds=30), le=timedelta(minutes=10))
    max_response_size: specs.Size = Field(1024**2, le=20 * 1024**2)

    @property
    def method_used(self) -> str:
        return self.method or ("POST" if any(getattr(self, name) is not None for name in _BODIES) else "GET")

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        if sum(getattr(self, name) is not None for name in _BODIES) > 1:
            raise ValueError("Give only one of json, form, body and multipart.")
        return self
