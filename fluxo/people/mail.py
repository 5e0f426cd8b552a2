"""Mail about accounts. It holds links that sign someone in, so it is sent at once and never stored."""

import logging
import threading
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.mail import EmailMessage
from django.template.loader import render_to_string

from fluxo.schema.problems import Refused

logger = logging.getLogger(__name__)


def is_set_up() -> bool:
    return bool(settings.EMAIL_URL)


def compose(template: str, to: str, **context: Any) -> EmailMessage:
    """The template's first paragraph is the subject."""
    subject, _, body = render_to_string(f"people/mail/{template}.txt", context).strip().partition("\n\n")
    return EmailMessage(" ".join(subject.split()), f"{body}\n", to=[to])


def send(message: EmailMessage) -> None:
    if not is_set_up():
        raise Refused("No mail server is set up.")
    try:
        message.send()
    except (OSError, ValueError) as error:
        logger.warning("A mail about an account was not sent: %r", error)
        raise Refused("The mail server did not take the mail.") from None


def send_aside(message: EmailMessage) -> None:
    """Send without waiting, so that the response's time does not tell whether an address has an account."""

    def attempt() -> None:
        with suppress(Refused):
            send(message)

    threading.Thread(target=attempt, name="account mail", daemon=True).start()
