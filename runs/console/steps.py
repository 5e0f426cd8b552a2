"""The steps, attempts and children on a run's page."""

from typing import Any

from django.http import HttpRequest

from fluxo.console import markup
from runs.models import Run
from runs.report import attempts_of, report_of
from runs.workflows.outline import Node
from runs.workflows.program import outline

_ATTEMPTS_SHOWN = 50
_CHILDREN_SHOWN = 50


def listed(request: HttpRequest, run: Run) -> dict[str, Any]:
    """Return the context that the run's page needs for them."""
    report, shape = report_of(run), outline(run.version_id)
    reached = {step["name"]: step for step in report.steps}
    nodes = (node for name, node in shape.nodes.items() if name in reached or not node.handles_failure)
    rows = [_described(node) | reached.get(node.name, {}) for node in nodes]
    step = request.GET.get("step") if request.GET.get("step") in shape.nodes else None
    return {"steps": rows, "report": report, **_attempts(request, run, step), **_children(run)}


def _described(node: Node) -> dict[str, Any]:
    said = {"for each element": node.loops, "repeated": node.repeats, "in parallel": node.parallel > 1}
    kind = ", ".join([node.action or "block", *(words for words, holds in said.items() if holds)])
    return {
        "name": node.name,
        "kind": kind,
        "depth": list(node.and_above())[1:],
        "is_block": bool(node.children),
    }


def _attempts(request: HttpRequest, run: Run, step: str | None) -> dict[str, Any]:
    start = request.GET.get("start", "")
    found: list[dict[str, Any]] = []
    for attempt in attempts_of(run, step, int(start) if start.isdecimal() and len(start) < 10 else 0):
        if attempt["number"] is not None and len(found) >= _ATTEMPTS_SHOWN:
            return {"attempts": found, "attempts_step": step, "later_attempts": attempt["number"]}
        took = attempt["finished_at"] and attempt["finished_at"] - attempt["started_at"]
        # Markup is cut short, so the page never holds more than one whole result.
        parts = {key: attempt[key] and markup.data(attempt[key]) for key in ("request", "output")}
        found.append(attempt | parts | {"seconds": None if took is None else took.total_seconds()})
    return {"attempts": found, "attempts_step": step}


def _children(run: Run) -> dict[str, Any]:
    children = run.children().only("key", "status", "workflow").prefetch_related("workflow")
    found = list(children.order_by("key")[: _CHILDREN_SHOWN + 1])
    return {"children": found[:_CHILDREN_SHOWN], "more_children": len(found) > _CHILDREN_SHOWN}
