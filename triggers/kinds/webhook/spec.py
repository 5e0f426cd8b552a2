"""A webhook's settings as users write them."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fluxo import jsontext
from fluxo.schema import specs, types
from fluxo.schema.problems import Problem, Refused

Auth = Literal[
    "api_key", "none", "standard", "github", "stripe", "shopify", "slack", "line", "twilio",
    "gitlab", "meta", "hmac"
]  # fmt: skip
Method = Annotated[
    Literal["POST", "PUT", "PATCH", "DELETE", "GET"], BeforeValidator(lambda name: str(name).upper())
]
# The data of a GET is its query, which the other schemes do not sign.
_COVER_THE_QUERY = ("api_key", "none", "twilio")


class Hmac(specs.Spec):
    header: str = Field(
        "X-Signature", pattern=r"^[A-Za-z0-9_-]+$", description="The header that holds the signature."
    )
    algorithm: Literal["sha256", "sha1", "sha384", "sha512"] = Field("sha256", description="The hash.")
    encoding: Literal["hex", "base64"] = Field("hex", description="How the signature is written.")
    prefix: str = Field("", description="What comes before the signature, such as sha256=.")


class Reply(specs.Spec):
    status: int = Field(200, ge=200, le=299, description="Its status.")
    content_type: str = Field(
        "text/plain; charset=utf-8",
        pattern=r"^[A-Za-z0-9.+_-]+/[A-Za-z0-9.+_-]+( ?;[ -~]*)?$",
        description="Its Content-Type.",
    )
    body: Annotated[str, specs.Hint(long=True)] = Field("", description="Its body, as fixed text.")


class Respond(specs.Spec):
    within: specs.Duration = Field(timedelta(seconds=5), description="How long a caller waits; at most 30s.")

    @model_validator(mode="after")
    def _is_short(self) -> Self:
        if self.within > timedelta(seconds=30):
            raise specs.invalid(Problem(("within",), "A caller can wait for at most 30s."))
        return self


# What these senders expect to hear. Slack shows a body to the user, and Twilio takes it for instructions.
USUAL_REPLIES = {"slack": {}, "twilio": {"content_type": "text/xml", "body": "<Response/>"}}


def _origin(value: str) -> str:
    """Browsers send an origin in lower case, without a final slash or the scheme's usual port."""
    origin = value.strip().lower().removesuffix("/")
    origin = origin.removesuffix(":443" if origin.startswith("https:") else ":80")
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?", origin):
        raise ValueError('Write a site as https://shop.example.com, without a path, or "*" for any.')
    return origin


def _schema(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip("\ufeff \t\r\n").startswith("<"):
        return value.lstrip("\ufeff \t\r\n")
    try:
        return types.read_schema(jsontext.loads(value) if isinstance(value, str) else value)
    except jsontext.DecodeError:
        raise ValueError("Give a JSON Schema or the text of an XSD. Fluxo never fetches a schema.") from None
    except Refused as refusal:
        raise specs.invalid(*refusal.problems) from None


class Settings(specs.Spec):
    auth: Auth = Field(
        "api_key",
        title="Authentication",
        description="How callers prove who they are. With none, anyone can.",
    )
    hmac: Hmac | None = Field(
        None, title="HMAC", description="For auth: hmac, how the sender signs the body."
    )
    data_type: Literal["json", "xml", "form", "text", "none"] = Field(
        "json", description="The format of the body. With none, any body is ignored."
    )
    any_content_type: bool = Field(
        False, description="Read the body in that format, whatever its Content-Type says."
    )
    json_field: str | None = Field(
        None,
        title="JSON field",
        min_length=1,
        description="When a form has this field, such as payload, the data is the JSON in it.",
    )
    body_schema: Annotated[Any, BeforeValidator(_schema), specs.Hint(widget="value", long=True)] = Field(
        None,
        alias="schema",
        title="Schema",
        description="A JSON Schema, or an XSD, that the body must fit too.",
    )
    methods: Annotated[list[Method], specs.OneOrMore] = Field(
        ["POST"], min_length=1, description="The HTTP methods that it takes. The data of a GET is its query."
    )
    event_id: specs.Template | None = Field(
        None,
        description="Calls with the same id start one run. By default the sender's id, else Idempotency-Key.",
    )
    respond: Respond | None = Field(
        None, description="The caller waits, and gets what the run's first respond step says."
    )
    reply: Reply | None = Field(None, description="A fixed response, in place of the usual 200.")
    challenge: str | None = Field(
        None,
        min_length=1,
        description="A query parameter whose value is sent back as plain text, for a sender that checks the URL.",
    )
    origins: Annotated[list[Annotated[str, AfterValidator(_origin)]], specs.OneOrMore] = Field(
        [], description="Sites whose pages may call it (CORS), such as https://shop.example.com."
    )

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        problems = []
        if self.hmac and self.hmac != Hmac() and self.auth != "hmac":
            problems.append(Problem(("hmac",), "These settings need auth: hmac."))
        if self.xsd and (self.data_type != "xml" or "GET" in self.methods):
            problems.append(Problem(("schema",), "An XSD needs data_type: xml, and a method with a body."))
        if "GET" in self.methods and self.auth not in _COVER_THE_QUERY:
            problems.append(Problem(("methods",), f"A GET has no body, which auth: {self.auth} relies on."))
        if self.json_field and self.data_type not in ("json", "form"):
            problems.append(Problem(("json_field",), "This needs data_type: form or json."))
        if problems:
            raise specs.invalid(*problems)
        return self

    @property
    def xsd(self) -> str | None:
        return self.body_schema if isinstance(self.body_schema, str) else None

    @property
    def json_body_schema(self) -> dict[str, Any] | None:
        return self.body_schema if isinstance(self.body_schema, dict) else None
