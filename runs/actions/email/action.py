from contextlib import suppress
from email.encoders import encode_base64
from email.mime.base import MIMEBase
from typing import Annotated, Any

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.utils.html import escape
from pydantic import Field

from fluxo.expressions import as_text, parse_template
from fluxo.expressions.files import one_line
from fluxo.schema import specs
from runs.actions.base import Action, Output, PartlyDone, StepContext, StepError, actions
from runs.actions.email.addresses import Mailbox, flattened, mailboxes
from runs.actions.email.delivery import Refusal, deliver
from runs.actions.files import File, read_file

Addresses = Annotated[list[specs.Template], specs.OneOrMore]


@actions.register
class Email(Action):
    name, label = "email", "Send an email"
    result_fields = "to refused refusals message_id"

    class Settings(specs.Spec):
        to: Addresses = Field(
            min_length=1, description="Addresses, with or without names: Zoë <zoe@example.com>."
        )
        cc: Addresses = Field([], title="Cc")
        bcc: Addresses = Field([], title="Bcc")
        reply_to: Addresses = []
        subject: specs.Template
        text: specs.LongTemplate = ""
        html: specs.LongTemplate | None = Field(None, title="HTML", description="Values are escaped.")
        attachments: Annotated[
            list[Annotated[specs.Structure, specs.Hint(widget="template")]], specs.OneOrMore
        ] = Field([], description="Files, such as {Mail.attachments}.")

    def execute(self, step: StepContext) -> Output:
        if not settings.EMAIL_URL:
            raise StepError("No mail server is set up. The operator sets one in EMAIL_URL.")
        to, cc, bcc = _recipients(step)
        message = _message(step, to, cc)
        step.request = _recorded(step, message, bcc)
        everyone = {each.address: each.on_the_wire for each in (*to, *cc, *bcc)}
        accepted, refused = _settled(step.previous or {})
        if due := {key: wire for key, wire in everyone.items() if key not in accepted and key not in refused}:
            now_refused = deliver(message, list(due.values()))
            accepted += [address for address, wire in due.items() if wire not in now_refused]
            refused |= {address: now_refused[wire] for address, wire in due.items() if wire in now_refused}
        return _outcome(accepted, refused, message.extra_headers["Message-ID"])

    def pretend(self, step: StepContext, result: Output) -> Output:
        to, cc, bcc = _recipients(step)
        if type(status := result.get("status")) is int and status >= 400:
            raise StepError(f"The mail server answered {status}.", transient=status < 500)
        everyone = list(dict.fromkeys(each.address for each in (*to, *cc, *bcc)))
        return _outcome(everyone, {}, _message(step, to, cc).extra_headers["Message-ID"]) | result


def _recipients(step: StepContext) -> tuple[list[Mailbox], list[Mailbox], list[Mailbox]]:
    to, cc, bcc = (list(mailboxes(step, getattr(step.settings, key))) for key in ("to", "cc", "bcc"))
    if not to:
        raise StepError("`to` came out empty.")
    return to, cc, bcc


def _settled(previous: Output) -> tuple[list[str], dict[str, Refusal]]:
    """Return whom earlier attempts reached, and whom the server refused for good."""
    accepted = list(previous.get("to", ()))
    refused = {address: Refusal(**why) for address, why in previous.get("refusals", {}).items()}
    final = {address: why for address, why in refused.items() if not why.transient}
    # If all were refused for good, the step failed, and a person has asked to try them again.
    return accepted, final if accepted or final != refused else {}


def _outcome(accepted: list[str], refused: dict[str, Refusal], message_id: str) -> Output:
    result: Output = {"to": accepted, "refused": list(refused), "message_id": message_id}
    if not refused:
        return result
    result["refusals"] = {address: why._asdict() for address, why in refused.items()}
    worst = max(refused.values(), key=lambda why: why.transient)
    if not accepted:
        raise StepError(worst.reason, transient=worst.transient, output=result)
    if worst.transient:
        raise PartlyDone(worst.reason, result)
    return result


def _message(step: StepContext, to: list[Mailbox], cc: list[Mailbox]) -> EmailMultiAlternatives:
    domain = settings.DEFAULT_FROM_EMAIL.rpartition("@")[2].rstrip("> ")
    message = EmailMultiAlternatives(
        subject=one_line(step.text(step.settings.subject)),
        body=step.text(step.settings.text),
        to=[each.header for each in to],
        cc=[each.header for each in cc],
        reply_to=[each.header for each in mailboxes(step, step.settings.reply_to)],
        # The same on every attempt, which lets mailboxes drop a repeat.
        headers={"Message-ID": f"<{step.idempotency_key}@{domain}>"},
    )
    if step.settings.html:
        parts = parse_template(step.settings.html).parts
        html = "".join(
            part if isinstance(part, str) else escape(as_text(part.value(step.scope))) for part in parts
        )
        message.attach_alternative(html, "text/html")
    for value in flattened(step.compact_value(step.settings.attachments)):
        message.attach(_attachment(read_file(step, value)))
    return message


def _recorded(step: StepContext, message: EmailMultiAlternatives, bcc: list[Mailbox]) -> dict[str, Any]:
    shown = {
        "to": message.to,
        "cc": message.cc,
        "bcc": [each.header for each in bcc],
        "subject": message.subject,
        "text": step.excerpt(str(message.body)),
        "html": step.excerpt("".join(str(content) for content, _ in message.alternatives)),
        "attachments": [part.get_filename() for part in message.attachments if isinstance(part, MIMEBase)],
    }
    return {key: value for key, value in shown.items() if value}


def _attachment(file: File) -> MIMEBase:
    """Encode any file in base64, since mail changes the line endings of everything else."""
    main_type, _, subtype = file.content_type.partition(";")[0].lower().partition("/")
    if main_type in ("message", "multipart"):  # which may not be in base64 (RFC 2046)
        main_type, subtype = "application", "octet-stream"
    part = MIMEBase(main_type, subtype)
    if main_type == "text" and (charset := _charset(file)):
        part.set_param("charset", charset)
    part.set_payload(file.content)
    encode_base64(part)
    part.add_header("Content-Disposition", "attachment", filename=file.name)
    return part


def _charset(file: File) -> str | None:
    if declared := file.content_type.partition("charset=")[2]:
        return declared
    with suppress(UnicodeDecodeError):
        return None if "\0" in file.content.decode() else "utf-8"
    return None
