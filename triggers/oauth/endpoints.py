"""Where a request to a provider goes."""

import os
from urllib.parse import urlsplit

from fluxo.core.credentials.types import Credential
from fluxo.core.credentials.vault import CredentialError
from fluxo.outbound import host_matches


def routed(url: str) -> str:
    """With FLUXO_PROVIDER_URL, https://host/path becomes that URL plus /host/path.

    Only the operator can set it: a definition that could would be a way to read stored secrets.
    """
    stand_in = os.environ.get("FLUXO_PROVIDER_URL", "").rstrip("/")
    return f"{stand_in}/{url.removeprefix('https://')}" if stand_in else url


def host_of(url: str) -> str:
    return urlsplit(url).netloc.lower()


def require_host(credential: Credential, host: str) -> None:
    if credential.hosts and not host_matches(host, credential.hosts):
        raise CredentialError(f'The credential "{credential.slug}" may not be sent to {host}: see its hosts.')
