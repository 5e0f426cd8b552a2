"""Handing a message to the mail server, which may take some recipients and refuse others."""

import smtplib
from contextlib import suppress
from typing import Any, NamedTuple

from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends.smtp import EmailBackend as SmtpBackend
from django.core.mail.message import sanitize_address


class Refusal(NamedTuple):
    reason: str
    transient: bool


def deliver(message: EmailMessage, recipients: list[str]) -> dict[str, Refusal]:
    """Send the message to these recipients, whatever its headers say. Return those who did not get it."""
    backend = get_connection()
    if not isinstance(backend, SmtpBackend):  # the console or a file, which refuse nobody
        backend.send_messages([message])
        return {}
    mime: Any = message.message()
    try:
        backend.open()
        assert backend.connection is not None
        # Django's own sending does not tell whom the server refused.
        refused = backend.connection.sendmail(
            sanitize_address(message.from_email, "utf-8"),
            recipients,
            mime.as_bytes(linesep="\r\n"),
        )
        return {address: _refusal(*reply) for address, reply in refused.items()}
    except smtplib.SMTPRecipientsRefused as error:
        # A server that hangs up with 421 has not been asked about the rest.
        *_, last = error.recipients.values()
        return {address: _refusal(*error.recipients.get(address, last)) for address in recipients}
    except smtplib.SMTPResponseException as error:
        return dict.fromkeys(recipients, _refusal(error.smtp_code, error.smtp_error))
    except OSError as error:
        return dict.fromkeys(recipients, Refusal(f"The mail server could not be reached: {error}.", True))
    finally:
        with suppress(OSError):  # a failed QUIT must not have the message sent again
            backend.close()


def _refusal(code: int, said: bytes | str) -> Refusal:
    text = said.decode(errors="replace") if isinstance(said, bytes) else said
    return Refusal(f"The mail server answered {code}: {text}", transient=code < 500)
