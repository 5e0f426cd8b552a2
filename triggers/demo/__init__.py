"""The demo organization."""

import shlex
from pathlib import Path

from django.utils.crypto import salted_hmac

from fluxo import jsontext
from fluxo.core.definitions.document import apply_document
from fluxo.core.definitions.yaml_file import Document
from fluxo.core.models import Organization
from triggers.kinds.webhook.kind import address_of
from triggers.pipeline import plan_named

_SHIPMENT = {"Reference": "SH-1001", "Customer": "C42", "Lines": [{"Article": "Rope", "Quantity": 12}]}


def install() -> list[str]:
    """Create the demo unless it is there, and say how to try it. Edits to it survive a restart."""
    document = Document(Path(__file__).with_name("demo.yaml").read_bytes()).data
    # Derived rather than read back, so that every start can print it and no stored secret is ever shown.
    key = salted_hmac("fluxo demo", "shipments", algorithm="sha256").hexdigest()[:32]
    organization = Organization.find(document["organization"]["slug"])
    organization = (
        organization
        or apply_document(document, actor="the demo", environ={"SHIPMENTS_KEY": key}).organization
    )
    if not (plan := plan_named(organization.pk, "shipments")):
        return []
    headers = ["-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    line = shlex.join(["curl", address_of(plan), *headers, "-d", jsontext.dumps(_SHIPMENT)])
    return ["Post a shipment, then post it again:", line]
