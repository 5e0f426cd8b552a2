"""The credential type `imap`, and a connection that is signed in with it or with OAuth."""

import imaplib
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from imapclient import IMAPClient
from imapclient.exceptions import LoginError
from pydantic import AfterValidator, Field

from fluxo import __version__, outbound
from fluxo.core.credentials.types import Credential, CredentialType, credential_types
from fluxo.schema import specs
from triggers.kinds.mail.message import MAX_SIZE
from triggers.oauth import account_of, probes, tokens
from triggers.oauth.endpoints import require_host
from triggers.oauth.provider import provider_of
from triggers.polling.source import PollFailed, Reconnect

_SILENCE_SECONDS = 60
_OAUTH_HOSTS = {"google": "imap.gmail.com", "microsoft": "outlook.office365.com"}
_WRONG_SECRET = ("[AUTHENTICATIONFAILED]", "[AUTHORIZATIONFAILED]", "[EXPIRED]")
_BUSY = ("[UNAVAILABLE]", "[INUSE]", "[LIMIT]", "[SERVERBUG]", "[ALERT] Too many")  # RFC 5530, and Gmail


def _host(text: str) -> str:
    if not (host := text.strip()) or "/" in host or " " in host or host.count(":") == 1:
        raise ValueError("Write the host alone, such as mail.example.com.")
    return host


def _one_line(text: str) -> str:
    if any(character in text for character in "\0\r\n"):
        raise ValueError("This cannot hold a line break.")
    return text


class ImapFields(specs.Spec):
    host: Annotated[str, AfterValidator(_host)] = Field(description="Such as mail.example.com.")
    port: int | None = Field(None, ge=1, le=65535, description="By default 993 with tls, else 143.")
    security: Literal["tls", "starttls", "none"] = Field(
        "tls", description="With none, the password and the mail travel unencrypted."
    )
    username: Annotated[str, AfterValidator(_one_line)] = Field(
        min_length=1, description="Often the address."
    )
    password: Annotated[specs.Secret, AfterValidator(_one_line)] = Field(
        description="With two-step verification, an app password."
    )


@credential_types.register
class ImapType(CredentialType):
    name, label, Fields = "imap", "IMAP mailbox, with a password", ImapFields

    def test(self, credential: Credential) -> str:
        return probes.run(credential, ["imap"])


@probes.register("imap")
def _probe(credential: Credential) -> str:
    account = Account.of(credential)
    with worded(account), closing(sign_in(credential)) as session:
        count = session.select_folder("INBOX", readonly=True)[b"EXISTS"]
    return f"Signed in to {account.host} as {account.username}. Messages in INBOX: {count:,}."


@dataclass(frozen=True)
class Account:
    host: str
    port: int
    security: str
    username: str

    @classmethod
    def of(cls, credential: Credential) -> "Account":
        if credential.type in _OAUTH_HOSTS:
            host, _, port = os.environ.get("FLUXO_PROVIDER_IMAP", "").partition(":")
            return cls(host or _OAUTH_HOSTS[credential.type], int(port or 993), "tls", account_of(credential))
        fields = credential.fields
        port_number = fields.port or (993 if fields.security == "tls" else 143)
        return cls(fields.host, port_number, fields.security, fields.username)


class _Transport(imaplib.IMAP4):
    def __init__(self, account: Account) -> None:
        self._is_tls = account.security == "tls"
        super().__init__(account.host, account.port)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        plain = outbound.connect(self.host, self.port, _SILENCE_SECONDS)
        return (
            ssl.create_default_context().wrap_socket(plain, server_hostname=self.host)
            if self._is_tls
            else plain
        )

    def read(self, size: int) -> bytes:
        if size > 2 * MAX_SIZE:  # Exchange only estimates a message's size, hence the margin
            raise self.abort(f"it sends {size:,} bytes at once")
        return super().read(size)


class Session(IMAPClient):
    def __init__(self, account: Account) -> None:
        self._account = account
        super().__init__(account.host, account.port, ssl=account.security == "tls", timeout=_SILENCE_SECONDS)
        self._imap.debug = 0  # or commands and mail would reach the debug log
        self.normalise_times = False

    def _create_IMAP4(self) -> imaplib.IMAP4:
        return _Transport(self._account)

    def close(self) -> None:
        with suppress(OSError, imaplib.IMAP4.error):
            self.socket().settimeout(1)
            self.logout()
        with suppress(OSError):
            self.shutdown()


def sign_in(credential: Credential) -> Session:
    """Connect and sign in. Call it within `worded`, which turns its errors into sentences."""
    account = Account.of(credential)
    require_host(credential, account.host)
    if credential.type in _OAUTH_HOSTS:
        with suppress(Reconnect):  # a token can be withdrawn before its time
            return _signed_in(account, token=provider_of(credential).access_token(credential, "imap"))
        tokens.forget(credential)
        return _signed_in(account, token=provider_of(credential).access_token(credential, "imap"))
    return _signed_in(account, password=credential.fields.password)


def _signed_in(account: Account, *, password: str = "", token: str = "") -> Session:
    session = Session(account)
    try:
        if account.security == "starttls":
            if not session.has_capability("STARTTLS"):
                raise PollFailed(
                    f"{account.host} does not offer STARTTLS on port {account.port}.", transient=False
                )
            session.starttls()
        if token:
            session.oauth2_login(account.username, token)
        elif (account.username + password).isascii():
            session.login(account.username, password)
        else:  # LOGIN takes ASCII only
            session.plain_login(account.username, password)
        _introduce(session)
    except BaseException as error:
        session.close()
        if isinstance(error, LoginError):
            raise _refusal(account, error, is_oauth=bool(token)) from None
        raise
    return session


def _introduce(session: Session) -> None:
    """Send ID (RFC 2971), without which NetEase opens no folder. A server that refuses it is none the worse."""
    if session.has_capability("ID"):
        try:
            session.id_({"name": "Fluxo", "version": __version__})
        except imaplib.IMAP4.abort:
            raise
        except (imaplib.IMAP4.error, ValueError):
            pass


def is_busy(error: BaseException) -> bool:
    return any(code in said(error) for code in _BUSY)


def _refusal(account: Account, error: LoginError, *, is_oauth: bool) -> Exception:
    cause = error.__context__ or error
    if isinstance(cause, imaplib.IMAP4.abort):
        return cause
    if is_busy(cause):
        return PollFailed(f"{account.host} cannot sign in {account.username} now: {said(cause)}")
    refused = f"{account.host} refused to sign in {account.username}: {said(cause)}"
    if is_oauth:
        return Reconnect(refused)
    if not any(code in said(cause).upper() for code in _WRONG_SECRET):
        return PollFailed(refused)  # without a response code, only the server's own words say why
    return Reconnect(f"{refused} To reconnect, correct the credential's user name or password.")


def said(error: Any) -> str:
    words = error.args[0] if error.args else type(error).__name__
    text = words.decode(errors="replace") if isinstance(words, bytes) else str(words)
    return text[:300].rstrip(". ") + "."


@contextmanager
def worded(account: Account) -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        message = f"The certificate of {account.host} is not trusted: {error.verify_message.rstrip('.')}."
        raise PollFailed(message, transient=False) from None
    except TimeoutError:
        raise PollFailed(f"{account.host} fell silent. Check the credential's port and security.") from None
    except (OSError, imaplib.IMAP4.abort) as error:
        if getattr(error, "reason", None) == "WRONG_VERSION_NUMBER":
            message = f"{account.host} does not speak TLS on port {account.port}. Try security: starttls."
            raise PollFailed(message, transient=False) from None
        words = f"{error.strerror}." if isinstance(error, OSError) and error.strerror else said(error)
        raise PollFailed(f"The connection to {account.host} broke: {words}") from None
    except imaplib.IMAP4.error as error:
        raise PollFailed(f"{account.host} answered: {said(error)}") from None
