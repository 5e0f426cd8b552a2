from datetime import timedelta
from typing import Any, Literal

from django.conf import settings
from pydantic import Field

from fluxo.core import specs
from triggers.kinds.base import Kind, kinds
from triggers.pipeline import Plan


def address_of(plan: Plan) -> str:
    return f"{settings.FLUXO_PUBLIC_URL}/organizations/{plan.organization.slug}/webhooks/{plan.trigger.slug}"


@kinds.register
class Webhook(Kind):
    name, label = "webhook", "Webhook"
    description = "Another system calls an address of Fluxo's."
    credential_types, sender_retries = ("secret",), True

    class Settings(specs.Spec):
        auth: Literal["api_key", "none"] = "api_key"
        data_type: Literal["json"] = "json"
        event_id: specs.Template | None = Field(None, description="Calls with the same id start one run.")

    def needs_credential(self, settings: Any) -> bool:
        return bool(settings.auth != "none")

    def remembers_ids_for(self) -> timedelta:
        return timedelta(days=settings.FLUXO_EVENT_ID_DAYS)
