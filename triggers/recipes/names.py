"""The names that one copy of a recipe gets, so that it takes the place of nothing."""

import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from fluxo.core.definitions.sections import sections
from fluxo.core.models import Organization
from triggers.recipes.recipe import ENVIRONMENT, Recipe

# By section, or "variables": the new name for each of the file's.
Names = dict[str, dict[str, str]]
OWN_SECTIONS = ("triggers", "workflows", "collections")
# The keys with which recipes refer to a definition, each with its section.
_REFERRING = {
    "credential": "credentials",
    "collection": "collections",
    "environment": "environments",
    "group": "groups",
    "groups": "groups",
    "trigger": "triggers",
    "workflow": "workflows",
}
_VARIABLE = re.compile(r"(?<=\{Env\.)\w+")


def numbered(name: str, number: int, between: str = "-") -> str:
    return name if number == 1 else f"{name}{between}{number}"


def own_names(recipe: Recipe, number: int) -> Names:
    """Return the names of what the recipe's copy with this number shares with nothing else."""
    names = {each: {name: numbered(name, number) for name in recipe.names_in(each)} for each in OWN_SECTIONS}
    return names | {"variables": {name: numbered(name, number, "_") for name in recipe.variables}}


def _taken(organization: Organization, section: str) -> set[str]:
    """Removed definitions count, since one that returns under its name has its history and versions again."""
    slugs = sections[section].stored().filter(organization=organization).values_list("slug", flat=True)
    return {slug.casefold() for slug in slugs}


def free_name(organization: Organization, section: str, name: str) -> str:
    taken = _taken(organization, section)
    return next(new for number in count(1) if (new := numbered(name, number)).casefold() not in taken)


def free_number(recipe: Recipe, organization: Organization) -> int:
    taken = {section: _taken(organization, section) for section in OWN_SECTIONS}
    environments = sections["environments"].rows(organization)
    taken["variables"] = {
        name.casefold() for row in environments for name in row.definition.get("variables", ())
    }

    def is_free(names: Names) -> bool:
        return not any(new.casefold() in taken[each] for each in names for new in names[each].values())

    return next(number for number in count(1) if is_free(own_names(recipe, number)))


def renamed(value: Any, names: Names, section: str = "") -> Any:
    """Return a part of a recipe's file with its references to definitions and variables changed."""
    if isinstance(value, dict):
        return {key: renamed(own, names, _REFERRING.get(key, "")) for key, own in value.items()}
    if isinstance(value, list):
        return [renamed(each, names, section) for each in value]
    if not isinstance(value, str):
        return value
    if section:
        return names.get(section, {}).get(value, value)
    return _VARIABLE.sub(lambda found: names["variables"].get(found[0], found[0]), value)


def renamed_path(path: tuple[Any, ...], names: Names) -> tuple[Any, ...]:
    match path:
        case ("environments", _, "variables", name):
            return "environments", names["environments"][ENVIRONMENT], "variables", names["variables"][name]
    return path[0], names[path[0]][path[1]], *path[2:]


def named_in(value: Any, key: str) -> Iterator[str]:
    """Yield the names under this key, such as `credential`, at any depth of a definition."""
    if isinstance(value, dict) and isinstance(value.get(key), str):
        yield value[key]
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from named_in(each, key)
