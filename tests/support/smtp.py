"""A real mail server, which Fluxo is set to send through."""

import email
import email.policy
from contextlib import contextmanager

from aiosmtpd.controller import Controller

from tests.support import servers


def read(envelope):
    return email.message_from_bytes(envelope.content, policy=email.policy.default)


class Mailbox:
    def __init__(self):
        self.envelopes, self.answers, self.refusals, self.asked = [], [], {}, []

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.asked.append(address)
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return self.answers.pop() if self.answers else "250 OK"


@contextmanager
def mail_server(settings):
    server = Controller(Mailbox(), hostname="127.0.0.1", port=servers.free_port(), ready_timeout=60)
    server.start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_URL, settings.EMAIL_HOST, settings.EMAIL_PORT = "smtp://", "127.0.0.1", server.port
    yield server.handler
    server.stop()
