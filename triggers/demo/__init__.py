"""The demo organization."""

import secrets
import shlex
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils.crypto import salted_hmac

from fluxo import jsontext
from fluxo.core.definitions.document import apply_document, with_environment
from fluxo.core.definitions.yaml_file import Document
from fluxo.core.models import Group, Member, Organization
from triggers.kinds.webhook.kind import url_of
from triggers.pipeline import plan_named

_ACCOUNTS = {"employee": "Employees", "approver": "Approvers"}
_SHIPMENT = {"Reference": "SH-1001", "Customer": "C42", "Lines": [{"Article": "Rope", "Quantity": 12}]}


def install() -> list[str]:
    """Create the demo unless it is there, and say how to try it. Edits to it survive a restart."""
    document = Document(Path(__file__).with_name("demo.yaml").read_bytes()).data
    # Derived rather than read back, so that every start can print it and no stored secret is ever shown.
    key = salted_hmac("fluxo demo", "shipments", algorithm="sha256").hexdigest()[:32]
    accounts = ["  Sign in as before. `fluxo changepassword employee` (or approver) sets a new password."]
    if not (organization := Organization.find(document["organization"]["slug"])):
        with transaction.atomic():
            report = apply_document(with_environment(document, {"SHIPMENTS_KEY": key}), actor="the demo")
            organization = report.organization
            accounts = [_add_account(organization, name, group) for name, group in _ACCOUNTS.items()]
    return [*_how_to_claim(organization, accounts), *_how_to_ship(organization, key)]


def _add_account(organization: Organization, name: str, group: str) -> str:
    if User.objects.filter(username=name).exists():  # somebody's own, so not the demo's to change
        return f"  The username {name} is taken: add a member of your own to the group {group}."
    password = secrets.token_urlsafe(12)
    user = User.objects.create_user(name, password=password)
    member = Member.objects.create(organization=organization, user=user)
    member.groups.add(Group.objects.get(organization=organization, slug=group))
    return f"  Sign in as {name} with password {password} (shown only now)."


def _how_to_claim(organization: Organization, accounts: list[str]) -> list[str]:
    if not plan_named(organization.pk, "claim-an-expense"):
        return []
    return [
        f"Claim an expense as employee, then approve it as approver: {settings.FLUXO_PUBLIC_URL}/",
        *accounts,
    ]


def _how_to_ship(organization: Organization, key: str) -> list[str]:
    if not (plan := plan_named(organization.pk, "shipments")):
        return []
    headers = ["-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    line = shlex.join(["curl", url_of(plan), *headers, "-d", jsontext.dumps(_SHIPMENT)])
    return ["Post a shipment, then post it again:", line]
