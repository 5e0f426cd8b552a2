"""The whole file: `fluxo: 1`, the organization, and the sections."""

from collections.abc import Mapping
from typing import Any

from fluxo.core.definitions.apply import OrganizationSpec, Report, apply
from fluxo.core.definitions.sections import in_order
from fluxo.core.models import Organization
from fluxo.schema.problems import Path, Problem, Refused, unknown

FORMAT = 1


def apply_document(
    data: Any, *, actor: str, prune: bool = False, environ: Mapping[str, str] | None = None
) -> Report:
    """Apply a whole file. `environ` resolves `{env: NAME}`; only the command passes it, since it is private."""
    if not isinstance(data, dict) or "fluxo" not in data:
        raise Refused(f"This is not a Fluxo file: it must start with `fluxo: {FORMAT}`.")
    if data["fluxo"] != FORMAT:
        raise Refused(Problem(("fluxo",), f"This release reads format {FORMAT}. Write `fluxo: {FORMAT}`."))
    names = [section.name for section in in_order()]
    known = ["fluxo", "organization", *names]
    problems = [Problem((key,), unknown("key", key, known)) for key in data if key not in known]
    entries = {name: data.get(name) or {} for name in names}
    problems += [
        Problem((name,), "This must be a map by name.")
        for name in names
        if not isinstance(entries[name], dict)
    ]
    try:
        organization = OrganizationSpec.read(data.get("organization"))
    except Refused as refusal:
        problems += [problem.under("organization") for problem in refusal.problems]
    if environ is not None and not problems:
        entries["credentials"] = {
            slug: _resolved(entry, ("credentials", slug), environ, problems)
            for slug, entry in entries["credentials"].items()
        }
    if problems:
        raise Refused(*problems)
    return apply(organization, entries, actor=actor, prune=prune)


def _resolved(value: Any, path: Path, environ: Mapping[str, str], problems: list[Problem]) -> Any:
    if not isinstance(value, dict):
        return value
    if list(value) != ["env"] or not isinstance(name := value["env"], str):
        return {key: _resolved(item, (*path, key), environ, problems) for key, item in value.items()}
    if not environ.get(name):
        problems.append(Problem(path, f"The environment variable {name} is not set."))
    return environ.get(name)


def export(organization: Organization) -> dict[str, Any]:
    document = {"fluxo": FORMAT, "organization": OrganizationSpec.of(organization).data()}
    for section in in_order():
        if entries := {row.slug: row.definition for row in section.rows(organization)}:
            document[section.name] = entries
    return document
