"""The names that one copy of a recipe gets, so that it takes the place of nothing."""

from itertools import count
from typing import Any

from fluxo import jsontext
from fluxo.core.definitions.sections import sections
from fluxo.core.models import Organization
from fluxo.core.uses.builtin import VARIABLES
from fluxo.core.uses.mentions import Mention, Thing, mentions_in, rewritten
from triggers.recipes.recipe import ENVIRONMENT, Recipe

# By section, or `VARIABLES`: the new name for each of the file's.
Names = dict[str, dict[str, str]]
OWN_SECTIONS = ("triggers", "workflows", "collections")


def numbered(name: str, number: int, between: str = "-") -> str:
    return name if number == 1 else f"{name}{between}{number}"


def own_names(recipe: Recipe, number: int) -> Names:
    """Return the names of what the recipe's copy with this number shares with nothing else."""
    names = {each: {name: numbered(name, number) for name in recipe.names_in(each)} for each in OWN_SECTIONS}
    return names | {VARIABLES: {name: numbered(name, number, "_") for name in recipe.variables}}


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
    taken[VARIABLES] = {
        name.casefold() for row in environments for name in row.definition.get("variables", ())
    }

    def is_free(names: Names) -> bool:
        return not any(new.casefold() in taken[each] for each in names for new in names[each].values())

    return next(number for number in count(1) if is_free(own_names(recipe, number)))


def mentions_of(section: str, slug: str, entry: dict[str, Any]) -> tuple[Mention, ...]:
    return mentions_in(section, slug, jsontext.dumps(entry))


def renamed(section: str, slug: str, entry: dict[str, Any], names: Names) -> dict[str, Any]:
    """Return an entry of a recipe's file with its references to definitions and variables changed."""
    # These are all found first, since the name that one gets may be the old name of another.
    for mention in mentions_of(section, slug, entry):
        if (thing := mention.thing).sort in sections and (new := names.get(thing.sort, {}).get(thing.name)):
            entry = rewritten(entry, [mention], new)
    for old, new in names[VARIABLES].items():
        read = (each for each in mentions_of(section, slug, entry) if each.thing == Thing(VARIABLES, old))
        entry = rewritten(entry, read, new)
    return entry


def renamed_path(path: tuple[Any, ...], names: Names) -> tuple[Any, ...]:
    match path:
        case ("environments", _, "variables", name):
            return "environments", names["environments"][ENVIRONMENT], "variables", names[VARIABLES][name]
    return path[0], names[path[0]][path[1]], *path[2:]
