"""The credentials whose provider refuses them, and the runs that failed for it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from fluxo.core.credentials.store import open_credential
from fluxo.core.credentials.types import credential_types
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.models import Credential, Grant, Organization
from fluxo.db import history
from runs.models import Run
from triggers.oauth.grants import Contents


@dataclass(frozen=True)
class Refusal:
    credential: Credential
    environment: str  # empty for all
    message: str
    since: datetime | None
    connect_url: str | None
    was_connected: bool


def refusals(organization: Organization) -> Iterator[Refusal]:
    refused = Grant.objects.filter(credential__organization=organization, refused_at__isnull=False)
    for grant in refused.select_related("credential").order_by("refused_at"):
        row, contents = grant.credential, Contents.of(grant)
        with suppress(CredentialError):  # the environment is no longer listed, or the key is lost
            credential = open_credential(row, grant.place)
            # After an edit of the settings, the refusal of the old ones says nothing.
            if (failure := contents.failure_of(credential)) and credential.place == grant.place:
                url = credential_types[credential.type].connect_url(row, grant.place)
                yield Refusal(row, grant.place, failure.message, grant.refused_at, url, failure.needs_consent)


def for_page(row: Credential) -> dict[str, Any]:
    """Give what the credential's own page shows. Each error of getting a token names the credential."""
    text = f'credential "{row.slug}"'
    return {
        "refusals": [each for each in refusals(row.organization) if each.credential == row],
        "failed_runs": history.containing(
            Run.objects.failed(row.organization_id), text, data=("error",)
        ).count(),
        "retry_url": f"{reverse('admin:retry-runs')}?{urlencode({'q': text})}",
    }
