"""What an edit or a removal would break or lose, although the checks on saving allow it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from django.db.models import Model

from fluxo.core.models import Group, Member, Organization
from fluxo.core.uses.graph import Graph, Holder, Use, singular_of
from fluxo.core.uses.mentions import Thing
from fluxo.schema.problems import Path, Refused


@dataclass(frozen=True)
class Consequence:
    message: str
    about: Model | None = None  # the row whose page shows it
    label: str = ""  # of the link to that page
    path: Path = ()  # in its definition

    @classmethod
    def at(cls, holder: Holder, message: str, path: Path = ()) -> "Consequence":
        return cls(message, holder.row, f"the {holder}", path)


# Each says what its own tables have at stake if the thing goes: runs, members, items.
loss_finders: list[Callable[[Graph, Thing], Iterable[Consequence]]] = []
# Each compares the graphs before and after the edit of one entry.
breakage_finders: list[Callable[[Graph, Graph, Holder], Iterable[Consequence]]] = []
# Each says what stops working when a group has no member left.
emptied_group_finders: list[Callable[[Graph, Group], Iterable[Consequence]]] = []


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def losses(graph: Graph, thing: Thing) -> list[Consequence]:
    return [loss for find in loss_finders for loss in find(graph, thing)]


def declared_in(holder: Holder | None) -> list[Thing]:
    return [each.thing for each in holder.mentions if each.declares] if holder else []


def of_uses(graph: Graph, thing: Thing) -> list[Consequence]:
    """Say what stands in the way of removing the thing."""
    others = (use for use in graph.uses(thing) if use.holder.thing != thing)
    return [Consequence.at(holder, "It is named here.", mention.path) for holder, mention in others]


def of_problems(graph: Graph, refusal: Refused) -> list[Consequence]:
    """Link each of `apply`'s problems to the entry that it is in."""
    found = []
    for problem in refusal.problems:
        holder = graph.entry(str(problem.path[0]), str(problem.path[1])) if problem.path[1:] else None
        unlinked = Consequence(problem.message, path=problem.path)
        found.append(Consequence.at(holder, problem.message, problem.path[2:]) if holder else unlinked)
    return found


def of_edit(before: Graph, after: Graph, section: str, slug: str) -> list[Consequence]:
    """Compare the organization before and after one entry was saved."""
    old, new = before.entry(section, slug), after.entry(section, slug)
    if new is None or old == new:
        return []
    found = [each for find in breakage_finders for each in find(before, after, new)]
    for thing in (each for each in declared_in(old) if each not in declared_in(new)):
        if not after.has(thing):
            found += map(_dangling, after.uses(thing))
        found += losses(before, thing)
    return list(dict.fromkeys(found))


def of_leaving(
    organization: Organization, members: list[Member], kept: Iterable[Group] = ()
) -> list[Consequence]:
    """Say what breaks if these members leave all groups but those that are kept."""
    others = organization.members.filter(user__is_active=True).exclude(pk__in=[each.pk for each in members])
    left = Group.objects.filter(members__in=members).exclude(pk__in=[group.pk for group in kept])
    if not (emptied := list(left.exclude(members__in=others).distinct().order_by("slug"))):
        return []
    graph = Graph(organization)
    return [each for group in emptied for find in emptied_group_finders for each in find(graph, group)]


def _dangling(use: Use) -> Consequence:
    thing = use.mention.thing
    said = f"It reads the {singular_of(thing.sort)} {thing.name}, which would be gone."
    return Consequence.at(use.holder, said, use.mention.path)
