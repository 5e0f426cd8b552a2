import smtplib
from collections.abc import Iterator
from typing import Annotated, Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMultiAlternatives
from django.core.validators import validate_email
from django.utils.html import escape
from pydantic import Field

from fluxo.expressions import as_text, parse_template, show
from fluxo.schema import specs
from runs.actions.base import Action, Output, StepContext, StepError, actions
from runs.actions.files import one_line, read_file


@actions.register
class Email(Action):
    name, label = "email", "Send an email"

    class Settings(specs.Spec):
        to: Annotated[list[specs.Template], specs.OneOrMore] = Field(min_length=1)
        subject: specs.Template
        text: specs.LongTemplate = ""
        html: specs.LongTemplate | None = Field(None, title="HTML", description="Values are escaped.")
        attachments: Annotated[
            list[Annotated[specs.Structure, specs.Hint(widget="template")]], specs.OneOrMore
        ] = Field([], description="Files, such as {Mail.attachments}.")

    def execute(self, step: StepContext) -> Output:
        if not settings.EMAIL_URL:
            raise StepError("No mail server is set up. The operator sets one in EMAIL_URL.")
        message = _message(step)
        try:
            message.send()
        except smtplib.SMTPRecipientsRefused as error:
            code, said = next(iter(error.recipients.values()))
            raise _refusal(code, said) from None
        except smtplib.SMTPResponseException as error:
            raise _refusal(error.smtp_code, error.smtp_error) from None
        except OSError as error:
            raise StepError(f"The mail server could not be reached: {error}.", transient=True) from None
        return {"to": message.to, "message_id": message.extra_headers["Message-ID"]}


def _refusal(code: int, said: bytes | str) -> StepError:
    text = said.decode(errors="replace") if isinstance(said, bytes) else said
    return StepError(f"The mail server answered {code}: {text}", transient=code < 500)


def _flattened(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield from value if isinstance(value, list) else [] if value is None else [value]


def _recipients(step: StepContext) -> Iterator[str]:
    for template in step.settings.to:
        # Only commas that the admin typed divide addresses: a value cannot add a recipient.
        parts = template.split(",") if "{=" not in template else [template]
        for address in map(as_text, _flattened(step.value([part.strip() for part in parts]))):
            try:
                validate_email(address := address.strip())
            except ValidationError:
                raise StepError(f"{show(step.mask(address))} is not one email address.") from None
            yield address


def _message(step: StepContext) -> EmailMultiAlternatives:
    if not (to := list(_recipients(step))):
        raise StepError("`to` came out empty.")
    domain = settings.DEFAULT_FROM_EMAIL.rpartition("@")[2].rstrip("> ")
    message = EmailMultiAlternatives(
        subject=one_line(step.text(step.settings.subject)),
        body=step.text(step.settings.text),
        to=to,
        # The same on every attempt, which lets mailboxes drop a repeat.
        headers={"Message-ID": f"<{step.idempotency_key}@{domain}>"},
    )
    if step.settings.html:
        parts = parse_template(step.settings.html).parts
        html = "".join(
            part if isinstance(part, str) else escape(as_text(part.value(step.scope))) for part in parts
        )
        message.attach_alternative(html, "text/html")
    for file in map(read_file, _flattened(step.value(step.settings.attachments))):
        message.attach(file.name, file.content, file.content_type)
    return message
