"""What an apply changes, as JSON data. Definitions hold no secrets, so neither does this."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from fluxo.core.definitions.apply import Report
from fluxo.core.models import Change
from fluxo.schema.problems import Path, Problem

_MOST_EARLIER = 10


def changes_in(report: Report, *, with_history: bool) -> list[dict[str, Any]]:
    """With `with_history`, which is for after a trial, each also says who made the entry differ."""
    history = Change.objects.filter(organization__slug=report.organization.slug)
    known = set(history.values_list("section", "slug").distinct()) if with_history else set()
    return [
        {
            "section": change.section,
            "slug": change.slug,
            "summary": change.summary,
            "values": list(values_between(before, change.definition)) if before is not None else [],
            "earlier": _earlier(history, change) if (change.section, change.slug) in known else [],
        }
        for change in report.changes
        for before in [report.before.get((change.section, change.slug))]
    ]


def values_between(old: Any, new: Any, path: Path = ()) -> Iterator[dict[str, Any]]:
    """Yield the `path`, `old` and `new` of each value that differs."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from values_between(old.get(key), new.get(key), (*path, key))
    elif (before := _by_name(old)) and (after := _by_name(new)):
        # By name, so that one inserted step does not show as a change of all that follow.
        if list(before) != list(after):
            yield {"path": Problem(path, "").where, "old": list(before), "new": list(after)}
        yield from values_between(before, after, path)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from values_between(*pair, (*path, index))
    else:
        yield {"path": Problem(path, "").where, "old": old, "new": new}


def _by_name(value: Any) -> dict[str, Any]:
    elements = value if isinstance(value, list) else []
    named = {
        each["name"]: each
        for each in elements
        if isinstance(each, dict) and isinstance(each.get("name"), str)
    }
    return named if len(named) == len(elements) else {}


def _earlier(history: Any, wanted: Change) -> list[dict[str, Any]]:
    """List the edits since the entry last was as it is wanted, or else only the latest. The newest comes first."""
    recent = list(history.filter(section=wanted.section, slug=wanted.slug).order_by("-id")[:_MOST_EARLIER])
    since = list(takewhile(lambda each: each.definition != wanted.definition, recent))
    shown = since if 0 < len(since) < len(recent) else recent[:1]
    return [{"actor": each.actor, "at": each.at.isoformat(), "summary": each.summary} for each in shown]
