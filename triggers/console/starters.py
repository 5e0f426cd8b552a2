"""The triggers at the top of a workflow's diagram."""

from typing import Any

from django.urls import reverse

from fluxo.console import markup
from fluxo.console.operations import page_of
from runs.models import Workflow
from triggers.models import Trigger
from triggers.monitoring.health import health_of, with_health
from triggers.spec.kinds import kinds

_ICONS = {"webhook": "webhook", "timer": "schedule", "form": "edit_note"}


def drawn(trigger: Trigger) -> dict[str, Any]:
    kind = kinds.get(trigger.kind)
    family = "person" if kind and kind.is_rule else "sync" if kind and kind.takes_demands else "bolt"
    return {
        "title": str(trigger),
        "kind": kind.label if kind else trigger.kind,
        "icon": _ICONS.get(trigger.kind, family),
        "url": None if trigger.removed_at else page_of(trigger),
    }


def of_workflow(workflow: Workflow) -> list[dict[str, Any]]:
    found = []
    for trigger in with_health(Trigger.objects.filter(routes__workflow=workflow).distinct().order_by("slug")):
        health = health_of(trigger)
        status = {"text": health, "tone": markup.tone(health)}
        found.append(drawn(trigger) | {"detail": trigger.environment, "status": status})
    url = reverse("admin:triggers_trigger_add")
    return found or [
        {"title": "Add a trigger", "detail": "No trigger starts this yet", "icon": "add", "url": url}
    ]
