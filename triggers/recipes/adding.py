"""Adds a recipe to an organization as drafts: its workflows unpublished, and its triggers disabled."""

from dataclasses import dataclass, field
from typing import Any

from fluxo import jsontext
from fluxo.core.definitions.apply import apply, editing
from fluxo.core.definitions.sections import sections
from fluxo.core.models import Organization
from fluxo.core.uses.builtin import VARIABLES
from fluxo.schema.problems import Path, Problem, Refused, value_at
from triggers.recipes.names import (
    OWN_SECTIONS,
    Names,
    free_name,
    free_number,
    own_names,
    renamed,
    renamed_path,
)
from triggers.recipes.recipe import ENVIRONMENT, Recipe

_AS_DRAFT: dict[str, dict[str, Any]] = {"workflows": {"publish": False}, "triggers": {"enabled": False}}
_SHARED_SECTIONS = ("credentials", "groups")


@dataclass
class Answers:
    environment: str
    values: dict[Path, Any] = field(default_factory=dict)  # by their place in the file
    existing: Names = field(default_factory=dict)  # the credentials and groups to use in place of new ones


def add(recipe: Recipe, organization: Organization, answers: Answers, actor: str) -> int:
    """Return the number of this copy. Raise `Refused`, with a wrong answer's problem at that answer's place."""
    document = recipe.document()
    for place, value in answers.values.items():
        value_at(document, place[:-1])[place[-1]] = jsontext.normalise(value)
    with editing():  # which keeps other editors out, so the names stay free
        number = free_number(recipe, organization)
        names = own_names(recipe, number) | _shared_names(recipe, organization, answers)
        entries = _own_entries(document, names, number) | _shared_entries(document, names, answers)
        entries["environments"] = _environment(document, names, organization)
        try:
            apply(organization, entries, actor=actor)
        except Refused as refusal:
            places = {renamed_path(place, names): place for place in answers.values}
            raise Refused(*(_at_its_answer(problem, places) for problem in refusal.problems)) from None
    return number


def _shared_names(recipe: Recipe, organization: Organization, answers: Answers) -> Names:
    names = {
        section: {name: free_name(organization, section, name) for name in recipe.names_in(section)}
        | answers.existing.get(section, {})
        for section in _SHARED_SECTIONS
    }
    return names | {"environments": {ENVIRONMENT: answers.environment}}


def _own_entries(document: dict[str, Any], names: Names, number: int) -> dict[str, dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = {section: {} for section in OWN_SECTIONS}
    for section, own in entries.items():
        for name, entry in document.get(section, {}).items():
            label = {"name": f"{entry['name']} ({number})"} if number > 1 and "name" in entry else {}
            own[names[section][name]] = (
                renamed(section, name, entry, names) | label | _AS_DRAFT.get(section, {})
            )
    return entries


def _shared_entries(document: dict[str, Any], names: Names, answers: Answers) -> dict[str, dict[str, Any]]:
    return {
        section: {
            names[section][name]: entry
            for name, entry in document.get(section, {}).items()
            if name not in answers.existing.get(section, ())
        }
        for section in _SHARED_SECTIONS
    }


def _environment(document: dict[str, Any], names: Names, organization: Organization) -> dict[str, Any]:
    """Return the chosen environment with the recipe's variables beside its own."""
    slug, given = names["environments"][ENVIRONMENT], document["environments"][ENVIRONMENT]
    row = sections["environments"].rows(organization).filter(slug=slug).first()
    stored = row.definition if row else {}
    added = {names[VARIABLES][name]: value for name, value in given.get("variables", {}).items()}
    return {slug: stored | {"variables": stored.get("variables", {}) | added}}


def _at_its_answer(problem: Problem, places: dict[Path, Path]) -> Problem:
    """A problem counts as an answer's if it lies at that answer or inside it."""
    place = next((places[each] for each in places if problem.path[: len(each)] == each), None)
    return Problem(place, problem.message) if place else Problem((), str(problem))
