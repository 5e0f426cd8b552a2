"""The order of the forms on the dashboard, and how each is shown."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass

from forms_app.models import Display, Widget
from forms_app.start_forms.layout import Layout, layout_of
from triggers.models import Trigger
from triggers.pipeline import Plan, plan_of
from triggers.pipeline.plans import preload


@dataclass(frozen=True)
class Placed:
    plan: Plan
    layout: Layout
    display: str

    @property
    def url(self) -> str | None:
        return self.plan.kind.open_url(self.plan)


def arranged(organization_ids: Iterable[int]) -> list[Placed]:
    """Return every form of these organizations, in order."""
    triggers = Trigger.objects.filter(organization__in=list(organization_ids), kind="form", removed_at=None)
    keys = list(triggers.order_by("slug").values_list("pk", flat=True))
    widgets = dict.fromkeys(keys, Widget(position=sys.maxsize)) | Widget.objects.in_bulk(keys)
    preload(set(keys))
    plans = [plan_of(pk) for pk in keys]
    plans.sort(
        key=lambda plan: (plan.organization.name, plan.organization.pk, widgets[plan.trigger.pk].position)
    )
    return [Placed(plan, layout_of(plan), widgets[plan.trigger.pk].display) for plan in plans]


def arrange(displays: dict[int, Display]) -> None:
    """Save the order of the forms, given as their triggers' ids."""
    Widget.objects.bulk_create(
        [
            Widget(trigger_id=pk, position=position, display=display)
            for position, (pk, display) in enumerate(displays.items())
        ],
        update_conflicts=True,
        unique_fields=["trigger"],
        update_fields=["position", "display"],
    )
