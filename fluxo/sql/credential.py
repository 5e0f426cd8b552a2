"""The credential type `database`, and the way from one to a session."""

import re
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from ipaddress import ip_address
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from fluxo.core.catalog import Catalog
from fluxo.core.credentials.types import Credential, CredentialType, credential_types
from fluxo.core.credentials.vault import CredentialError
from fluxo.outbound import Deadline, host_matches
from fluxo.schema import specs
from fluxo.sql.session import CONNECT_SECONDS, Session
from fluxo.sql.statements import parse

_PORTS = {"postgresql": 5432, "mysql": 3306}


def _host(value: str) -> str:
    """Refuse what a driver would take for a socket file or a list of hosts."""
    try:
        return value if re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}", value) else str(ip_address(value))
    except ValueError:
        raise ValueError(
            "Write one host name or IP address, such as db.example.com, without a port."
        ) from None


def _certificates(value: str) -> str:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=value)
    except (ssl.SSLError, TypeError, ValueError):
        raise ValueError("This must be a certificate as PEM text, not a file's name.") from None
    return value


class DatabaseFields(specs.Spec):
    engine: Literal["postgresql", "mysql"] = Field(description="For MariaDB, choose mysql.")
    host: Annotated[str, AfterValidator(_host)] = Field(description="Such as db.example.com.")
    port: int | None = Field(None, ge=1, le=65535, description="By default 5432, or 3306 for mysql.")
    name: specs.Label = Field(min_length=1, description="The database's name.")
    username: specs.Label = Field(min_length=1)
    password: Annotated[str | None, Field(min_length=1, repr=False), specs.Hint(widget="secret")] = None
    tls: Literal["verify", "require", "off"] = Field(
        "verify", title="TLS", description="With require, it is encrypted but the certificate is not checked."
    )
    ca_certificate: Annotated[str, AfterValidator(_certificates), specs.Hint(long=True)] | None = Field(
        None, title="CA certificate", description="PEM text that verify trusts in place of the system's."
    )

    @property
    def port_number(self) -> int:
        return self.port or _PORTS[self.engine]


@credential_types.register
class DatabaseType(CredentialType):
    name, label, Fields = "database", "Database: PostgreSQL, MySQL or MariaDB", DatabaseFields

    def test(self, credential: Credential) -> str:
        with Deadline(2 * CONNECT_SECONDS), connect(credential, CONNECT_SECONDS, read_only=True) as session:
            [[version]] = session.run(parse("SELECT version()", credential.fields.engine), {}).values
        return f"Connected to {credential.fields.name}, on {version}."


def database_types() -> tuple[str, ...]:
    """Name the type as credentials are stored, which differs if a package has taken `database`."""
    return (credential_types.own_name("database"),)


def engines_of(slug: str, catalog: Catalog, environment: str | None) -> set[str]:
    """Tell the credential's engine in one environment, or its engines in all, without opening its secrets."""
    definition = catalog.credentials[slug].definition if slug in catalog.credentials else {}
    places = definition.get("environments") or {environment: {}}
    engines = {
        own.get("engine", definition.get("engine"))
        for name, own in places.items()
        if environment in (None, name)
    }
    return engines & set(_PORTS) if definition.get("type") in database_types() else set()


@contextmanager
def connect(credential: Credential, seconds: float, *, read_only: bool) -> Iterator[Session]:
    """Open a session under the current `Deadline`. Its driver is only imported now."""
    fields = credential.fields
    if credential.type not in database_types():
        raise CredentialError(f'The credential "{credential.slug}" is not of type database.')
    if credential.hosts and not host_matches(fields.host, credential.hosts):
        allowed = ", ".join(credential.hosts)
        raise CredentialError(
            f'The credential "{credential.slug}" may go to {allowed} only, not to {fields.host}.'
        )
    driver = import_module(f"fluxo.sql.{fields.engine}")
    with closing(driver.EngineSession(fields, seconds, read_only=read_only)) as session:
        session.open()
        yield session
