"""A webhook's secrets: those that count now, and changing them without a gap."""

import base64
import secrets
from datetime import datetime, timedelta

from django.utils import timezone

from fluxo.core.credentials.types import Credential
from fluxo.core.definitions.apply import apply
from triggers.pipeline import Plan


def current(credential: Credential) -> str:
    # No sender's secret starts or ends with a space, but one that is pasted often does.
    fields = credential.fields
    return str(fields.channel_secret if credential.type == "line" else fields.value).strip()


def overlap_ends(credential: Credential) -> datetime | None:
    """Return when the previous secret stops counting, if it still does."""
    until = getattr(credential.fields, "previous_until", None)
    return until if until and credential.fields.previous and timezone.now() < until else None


def accepted(credential: Credential) -> list[str]:
    previous = credential.fields.previous.strip() if overlap_ends(credential) else ""
    return [secret for secret in (current(credential), previous) if secret]


def generate(auth: str) -> str:
    if auth == "standard":
        return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    return secrets.token_urlsafe(32)


def rotate(plan: Plan, secret: str, overlap: timedelta, actor: str) -> None:
    """Change the secret in the webhook's environment. Raises `Refused` and `CredentialError`."""
    credential, environment = plan.credential(), plan.spec.environment
    until = (timezone.now() + overlap).replace(microsecond=0).isoformat()
    change = {"value": secret, "previous": current(credential), "previous_until": until}
    entry = plan.catalog.credentials[credential.slug].definition
    if places := entry.get("environments"):
        change = {"environments": places | {environment: (places[environment] or {}) | change}}
    apply(plan.organization, {"credentials": {credential.slug: entry | change}}, actor=actor)
