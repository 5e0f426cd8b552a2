"""The copies of a recipe that an organization has. They are ordinary definitions, known by their names alone."""

import re
from dataclasses import dataclass
from typing import Any

from fluxo.core.definitions.sections import sections
from fluxo.core.models import Organization
from triggers.recipes.names import mentions_of, own_names
from triggers.recipes.recipe import Recipe


@dataclass(frozen=True)
class Copy:
    number: int
    triggers: list[Any]
    workflows: list[Any]

    @property
    def is_live(self) -> bool:
        return all(each.enabled for each in self.triggers) and all(each.published for each in self.workflows)

    @property
    def credential_names(self) -> set[str]:
        rows = [("triggers", row) for row in self.triggers] + [("workflows", row) for row in self.workflows]
        things = (
            each.thing for section, row in rows for each in mentions_of(section, row.slug, row.definition)
        )
        return {thing.name for thing in things if thing.sort == "credentials"}


def copy_of(recipe: Recipe, organization: Organization, number: int) -> Copy | None:
    """Return the copy with this number, unless one of its triggers or workflows is gone."""
    names, rows = own_names(recipe, number), {}
    for section in ("triggers", "workflows"):
        rows[section] = list(sections[section].rows(organization).filter(slug__in=names[section].values()))
        if len(rows[section]) < len(names[section]):
            return None
    return Copy(number, **rows)


def copies_of(recipe: Recipe, organization: Organization) -> list[Copy]:
    first = recipe.names_in("workflows")[0]
    slugs = (
        sections["workflows"].rows(organization).filter(slug__startswith=first).values_list("slug", flat=True)
    )
    found = (re.fullmatch(r"(?:-([0-9]+))?", slug[len(first) :]) for slug in slugs)
    numbers = sorted({int(each[1] or 1) for each in found if each})
    return [each for number in numbers if (each := copy_of(recipe, organization, number))]
