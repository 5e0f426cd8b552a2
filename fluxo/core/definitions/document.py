"""The whole file: `fluxo: 1`, the organization, and the sections."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from fluxo.core.definitions.apply import OrganizationSpec, Report, apply_without_blocking, save_and_check
from fluxo.core.definitions.sections import UNKNOWN, in_order, sections
from fluxo.core.models import Organization
from fluxo.db.fields import printable
from fluxo.schema import specs
from fluxo.schema.problems import Path, Problem, Refused, unknown
from fluxo.schema.salvage import Salvage

FORMAT = 1


class Unstored(NamedTuple):
    """A section that is checked for its form and then dropped, such as `tests`."""

    spec: type[specs.Spec]
    problems: Callable[[Any], Iterable[Problem]]  # of one entry


unstored: dict[str, Unstored] = {}


def slug_in(data: Any) -> str | None:
    """Return the slug of the document's organization, if it names one."""
    about = data.get("organization") if isinstance(data, dict) else None
    slug = about.get("slug") if isinstance(about, dict) else None
    return slug if isinstance(slug, str) else None


def with_environment(data: Any, environ: Mapping[str, str]) -> Any:
    """Fill in each `{env: NAME}` of a credential whose variable is set. Only a command may, never the server."""
    if not (isinstance(data, dict) and isinstance(data.get("credentials"), dict)):
        return data
    return data | {
        "credentials": _replace_env(data["credentials"], lambda name, _: environ.get(name) or {"env": name})
    }


def unset_variables(data: dict[str, Any]) -> list[str]:
    """Return the names of the `{env: NAME}` that `with_environment` has left."""
    names: list[str] = []
    _replace_env(data.get("credentials") or {}, lambda name, _: names.append(name))
    return sorted(set(names))


def _replace_env(credentials: dict[str, Any], value_of: Callable[[str, Path], Any]) -> dict[str, Any]:
    def replaced(value: Any, path: Path) -> Any:
        if not isinstance(value, dict):
            return value
        if list(value) == ["env"] and isinstance(value["env"], str):
            return value_of(value["env"], path)
        return {key: replaced(item, (*path, key)) for key, item in value.items()}

    return {slug: replaced(entry, ("credentials", slug)) for slug, entry in credentials.items()}


def apply_document(data: Any, *, actor: str, prune: bool = False, needs_secrets: bool = True) -> Report:
    """Apply a whole file. Only inside a `trial` may `needs_secrets` be false."""
    if not isinstance(data, dict) or "fluxo" not in data:
        raise Refused(f"This is not a Fluxo file: it must start with `fluxo: {FORMAT}`.")
    if data["fluxo"] != FORMAT:
        raise Refused(Problem(("fluxo",), f"This release reads format {FORMAT}. Write `fluxo: {FORMAT}`."))
    return apply_without_blocking(partial(_save, data, actor, prune, needs_secrets))


def _save(data: dict[str, Any], actor: str, prune: bool, needs_secrets: bool) -> Report:
    problems: list[Problem] = []
    entries = _entries(data, problems)

    def not_set(name: str, path: Path) -> Any:
        then = (
            "Only the command reads it, never the server." if needs_secrets else "Its value was not compared."
        )
        problems.append(
            Problem(path, f"The environment variable {name} is not set. {then}", not needs_secrets)
        )
        return UNKNOWN

    entries["credentials"] = _replace_env(entries["credentials"], not_set)
    stored = Organization.objects.filter(slug=printable(slug_in(data) or "")).first()
    organization = _organization(data.get("organization"), stored, problems)
    entries["environments"] = _with_kept_variables(entries["environments"], stored)
    try:
        report = save_and_check(organization, entries, actor=actor, prune=prune)
    except Refused as refusal:
        problems += refusal.problems
    if errors := [problem for problem in problems if not problem.is_warning]:
        raise Refused(*errors)
    report.warnings += problems
    return report


def _entries(data: dict[str, Any], problems: list[Problem]) -> dict[str, dict[str, Any]]:
    names = [*(section.name for section in in_order()), *unstored]
    known = ["fluxo", "organization", *names]
    problems += [Problem((key,), unknown("key", key, known)) for key in data if key not in known]
    entries = {name: data.get(name) or {} for name in names}
    if wrong := [
        Problem((name,), "This must be a map by name.")
        for name in names
        if not isinstance(entries[name], dict)
    ]:
        raise Refused(*problems, *wrong)
    for name, section in unstored.items():
        for slug, entry in entries.pop(name).items():
            problems += [problem.under(name, slug) for problem in section.problems(entry)]
    return entries


def _organization(given: Any, stored: Organization | None, problems: list[Problem]) -> OrganizationSpec:
    """A key that is left out keeps its value. While only other keys are wrong, the slug lets the checks go on."""
    kept = OrganizationSpec.of(stored).data() if stored else {}
    whole = kept | given if isinstance(given, dict) else given
    if not (wrong := Salvage(whole, OrganizationSpec.read).problems):
        return OrganizationSpec.read(whole)
    problems += [problem.under("organization") for problem in wrong]
    try:
        return OrganizationSpec.read(kept | {"slug": slug_in({"organization": given})})
    except Refused:
        raise Refused(*(problem for problem in problems if not problem.is_warning)) from None


def _with_kept_variables(given: dict[str, Any], stored: Organization | None) -> dict[str, Any]:
    kept = {row.slug: row.definition for row in sections["environments"].rows(stored)} if stored else {}
    return {
        name: kept.get(name, {}) | (entry or {}) if isinstance(entry, dict | None) else entry
        for name, entry in given.items()
    }


def export(organization: Organization) -> dict[str, Any]:
    """Keys that would keep their value if they were left out are always written."""
    document = {"fluxo": FORMAT, "organization": OrganizationSpec.of(organization).model_dump()}
    for section in in_order():
        always: dict[str, Any] = {"variables": {}} if section.name == "environments" else {}
        if entries := {row.slug: always | row.definition for row in section.rows(organization)}:
            document[section.name] = entries
    return document
