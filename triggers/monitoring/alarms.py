"""Opens and ends alarms, and starts the organization's alarm workflow for each.

Those runs belong to no trigger, and alarms only watch triggers: a failing alarm workflow raises no alarm.
"""

from collections.abc import Iterator
from contextlib import suppress

from django.db import IntegrityError, transaction
from django.utils import timezone

from fluxo import jsontext
from fluxo.core.catalog import catalog
from fluxo.core.definitions.apply import organization_checks
from fluxo.core.models import Organization
from fluxo.db import history
from fluxo.schema.problems import Problem, unknown
from fluxo.work import periodic
from runs import control
from runs.models import Run, Workflow
from runs.workflows.program import Program, program
from runs.workflows.section import Workflows
from triggers.models import Alarm
from triggers.monitoring import conditions

PARAMETER = "Alarm"


@periodic.sweep.add
def sweep_alarms() -> None:
    # Read first: an alarm that another sweep opens meanwhile must not be taken for one that ended.
    opened = {alarm.open_as: alarm for alarm in Alarm.objects.filter(open_as__isnull=False)}
    current = conditions.current()
    for name, condition in current.items():
        if name not in opened:
            with suppress(IntegrityError), transaction.atomic():
                _tell(Alarm.objects.create(**vars(condition), open_as=name))
    for alarm in (alarm for name, alarm in opened.items() if name not in current):
        with transaction.atomic():
            alarm.ended_at = timezone.now()
            if Alarm.objects.filter(key=alarm.key, ended_at=None).update(
                open_as=None, ended_at=alarm.ended_at
            ):
                _tell(alarm)


def _alarm_program(organization: Organization) -> Program | None:
    workflow: Workflow | None = (
        Workflows().rows(organization).filter(slug=organization.alarm_workflow).first()
    )
    return program(workflow.published_id) if workflow and workflow.active and workflow.published_id else None


def _tell(alarm: Alarm) -> None:
    known, trigger = catalog(alarm.organization_id), alarm.trigger
    if not (known.environments and (workflow := _alarm_program(known.organization))):
        return
    state, time = "ended" if alarm.ended_at else "began", alarm.ended_at or alarm.began_at
    item = jsontext.normalise(
        {
            "state": state,
            "kind": str(alarm.kind),
            "trigger": trigger and trigger.slug,
            "message": alarm.message,
            "time": time,
        }
    )
    about = {
        "id": f"{alarm.key}:{state}",
        "kind": "alarm",
        "trigger": item["trigger"],
        "time": time,
        "depth": 1,
    }
    fallback = "Production" if "Production" in known.environments else min(known.environments)
    run = Run(
        queue=workflow.first_queue,
        organization_id=alarm.organization_id,
        environment=trigger.environment if trigger else fallback,
        workflow=workflow.workflow,
        version=workflow.version,
        parameters=workflow.bind({PARAMETER: item})[0],
        context={"Item": item, "Event": about, "zone": known.zone.key},
    )
    control.start([run])


def _check_alarm_workflow(organization: Organization) -> Iterator[Problem]:
    slugs = Workflows().rows(organization).values_list("slug", flat=True)
    if not organization.alarm_workflow:
        return
    if organization.alarm_workflow not in slugs:
        yield Problem(("alarm_workflow",), unknown("workflow", organization.alarm_workflow, slugs))
    elif workflow := _alarm_program(organization):
        for name, parameter in workflow.content.parameters.items():
            if name != PARAMETER and parameter.required:
                yield Problem(
                    ("alarm_workflow",),
                    f"An alarm gives only the parameter {PARAMETER}; {name} needs a default.",
                )


organization_checks.append(_check_alarm_workflow)


@periodic.prune.add
def prune_alarms() -> None:
    periodic.delete_in_batches(Alarm.objects.filter(ended_at__lt=history.kept_since()))
