"""A run's page: its diagram, the step that is selected, its timeline and its children."""

from typing import Any

from django.http import HttpRequest

from fluxo import jsontext
from fluxo.console.scoped import has_role
from fluxo.core.models import Role
from runs.actions.base import actions
from runs.console import step_panel
from runs.console.course import Course, state_of
from runs.console.timeline import Timeline, tone_of
from runs.models import Run
from runs.workflows.outline import Node

_CHILDREN_SHOWN = 50


def context(request: HttpRequest, run: Run, starter: dict[str, Any]) -> dict[str, Any]:
    course = Course(run)
    nodes, timeline, workflow = course.outline.nodes, Timeline(course), run.workflow
    selected = nodes.get(request.GET.get("step", "")) or step_panel.first_to_show(course)
    diagram = {
        "starters": [starter],
        "definition": {key: run.version.definition.get(key) for key in ("steps", "on_failure")},
        "labels": {each.name: each.label for each in actions},
        "outcomes": {name: _outcome(course, timeline, node) for name, node in nodes.items()},
        "selected": selected.name,
    }
    return _children(run) | {
        "diagram": jsontext.dumps(diagram),
        "state": state_of(run),
        "course": course,
        "timeline": timeline,
        "step": step_panel.panel(course, selected, request.GET),
        "may_edit": has_role(request, Role.MANAGE) and not (workflow.inline or workflow.removed_at),
    }


def _outcome(course: Course, timeline: Timeline, node: Node) -> dict[str, Any]:
    if (step := course.steps.get(node.name)) is None:
        return {"status": "not reached", "tone": "plain", "took": "", "counts": []}
    status, counts = step["status"], step_panel.counts(course, node)
    attempts = (
        f"{step['attempts']:,} attempts, " if step["attempts"] > 1 and node.action and not counts else ""
    )
    return {
        "status": status,
        "tone": tone_of(status),
        "took": attempts + timeline.took_by(step),
        "counts": counts,
    }


def _children(run: Run) -> dict[str, Any]:
    children = run.children().only("key", "status", "workflow").prefetch_related("workflow")
    found = list(children.order_by("key")[: _CHILDREN_SHOWN + 1])
    return {"children": found[:_CHILDREN_SHOWN], "more_children": len(found) > _CHILDREN_SHOWN}
