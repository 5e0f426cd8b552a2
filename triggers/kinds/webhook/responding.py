"""Warnings for a webhook whose callers would not get what a `respond` step says."""

from collections.abc import Iterator
from datetime import timedelta

from fluxo.core.definitions.apply import Report, change_checks
from fluxo.schema.problems import Problem
from triggers.models import Trigger
from triggers.pipeline import Plan, plan_of


def warnings(plan: Plan) -> Iterator[Problem]:
    if said := _why_unheard(plan):
        yield Problem(("with", "respond"), said, is_warning=True)


def _why_unheard(plan: Plan) -> str | None:
    spec, respond, slug = plan.spec, plan.settings.respond, plan.trigger.slug
    programs = [route.program for route in plan.routes]
    responding = [each.workflow.slug for each in programs if each and each.outline.uses("respond")]
    if not respond:
        waits_for_none = f"has a respond step, but the callers of {slug} wait for it only with `respond`."
        return f"{responding[0]} {waits_for_none}" if responding else None
    if not responding and all(programs):
        return f"No route of {slug} leads to a respond step, so its callers wait and then get the usual response."
    if spec.batch:
        return f"A batch is one run, so of the calls to {slug} in it only the last can get its response."
    if (spec.delay or timedelta()) + (spec.debounce or timedelta()) >= respond.within:
        return f"{slug} holds each run for longer than its caller waits, so nobody gets the run's response."
    return None


@change_checks.append
def _of_changed_workflows(report: Report) -> Iterator[Problem]:
    """Whoever adds or removes a respond step must hear of it too, and is not saving the webhook."""
    changed = [edit.row.pk for edit in report.edits.get("workflows", ()) if edit.before is not None]
    webhooks = Trigger.objects.filter(kind="webhook", removed_at=None, routes__workflow__in=changed)
    for pk, slug in webhooks.values_list("pk", "slug").distinct():
        yield from (problem.under("triggers", slug) for problem in warnings(plan_of(pk)))
