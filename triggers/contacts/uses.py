"""What depends on a channel and its audiences."""

from collections.abc import Iterator

from django.db.models import Q, QuerySet
from pydantic import TypeAdapter

from fluxo import jsontext
from fluxo.core.models import Job
from fluxo.core.uses.consequences import Consequence, counted, declared_in, loss_finders
from fluxo.core.uses.graph import Graph, Sort, Use, parts
from fluxo.core.uses.mentions import Mention, Thing, finders
from fluxo.core.uses.reading import Reading
from fluxo.core.uses.renaming import Renaming, followers
from fluxo.expressions import nodes
from fluxo.schema import specs
from fluxo.schema.problems import Conflict
from triggers.contacts import changes
from triggers.contacts.models import SCHEDULE_QUEUE, Contact, Membership, Pending, Source

AUDIENCES = "audiences"
_HOLD_AUDIENCES = (("contact", "audiences"), ("item", "audience"))


class Audiences(Sort):
    name, singular, name_type = AUDIENCES, "audience", TypeAdapter(specs.Name)

    def means(self, graph: Graph, use: Use, thing: Thing) -> bool:
        return use.mention.thing.name == thing.name and thing.within in _channels_meant(graph, use)


parts[AUDIENCES] = Audiences()


def _channels_meant(graph: Graph, use: Use) -> set[str]:
    """Without a channel of its own, a step means that of the rule which started it, or else any that fits."""
    holder, thing = use.holder, use.mention.thing
    if thing.within:
        return {thing.within}
    owner = graph.entry("triggers", holder.slug.rpartition("/")[0])  # of a route's own steps
    starters = [owner] if owner else graph.dependents(holder.thing, through="workflows")
    named = (each for rule in starters if rule.section == "triggers" for each in rule.mentions)
    channels = {each.thing.name for each in named if each.path == ("with", "channel")}
    declared = (part for channel in graph.entries("channels") for part in declared_in(channel))
    return channels or {part.within for part in declared if part.name == thing.name}


@finders.append
def _audiences(reading: Reading) -> Iterator[Mention]:
    declared = reading.at(AUDIENCES) if reading.section == "channels" else None
    for index, name in enumerate(declared if isinstance(declared, list) else ()):
        yield Mention(Thing(AUDIENCES, str(name), reading.slug), (AUDIENCES, index), declares=True)
    channel = str(reading.at("with", "channel") or "")
    for choice in reading.chosen(AUDIENCES):
        yield Mention(
            Thing(AUDIENCES, choice.name, str(choice.beside.get("channel") or channel)), choice.path
        )
    for text in reading.texts if channel or reading.section == "workflows" else ():
        for node in (each for expression in text.expressions for each in _names_compared(expression.root)):
            thing = Thing(AUDIENCES, node.value, channel)
            yield Mention(thing, text.path, text=text, node=node, is_frozen=True)


def _names_compared(root: nodes.Node) -> Iterator[nodes.Literal]:
    """Yield the texts that are compared with audiences, as in `"gold" in {Contact.audiences}`."""
    for node in root.walk():
        is_test = isinstance(node, nodes.Comparison) or (
            isinstance(node, nodes.Call) and node.function.name == "contains"
        )
        if is_test and any(map(_holds_audiences, node.operands)):
            for operand in node.operands:
                for each in operand.operands if isinstance(operand, nodes.ListOf) else [operand]:
                    if isinstance(each, nodes.Literal) and isinstance(each.value, str):
                        yield each


def _holds_audiences(node: nodes.Node) -> bool:
    return (
        isinstance(node, nodes.Reference) and tuple(str(s).casefold() for s in node.path) in _HOLD_AUDIENCES
    )


def _members(channel: int, audience: str) -> QuerySet[Membership]:
    return Membership.objects.filter(audience=audience, contact__channel=channel)


@followers.append
def _move_members(renaming: Renaming) -> None:
    graph, thing = renaming.graph, renaming.thing
    if thing.sort != AUDIENCES or not (channel := graph.entry("channels", thing.within)):
        return
    _check_uses(graph, thing)
    with changes.own_write():  # nobody joins or leaves, so no rule fires
        _members(channel.pk, renaming.name).delete()  # left over from an audience that was removed
        _members(channel.pk, thing.name).update(audience=renaming.name)
    naming = Q(snapshot__contains=thing.name) | Q(item__contains=thing.name)
    for pending in Pending.objects.filter(naming, channel=channel.pk):
        _rename_in_pending(pending, thing.name, renaming.name)


def _check_uses(graph: Graph, thing: Thing) -> None:
    uses = graph.uses(thing)
    for use in uses:
        if len(channels := _channels_meant(graph, use)) > 1:
            raise Conflict(
                f"The {use.holder} can mean the audience of {' or '.join(sorted(channels))}, "
                "so it cannot follow. Change it first."
            )
    rules = {use.holder.pk: use.holder for use in uses if use.holder.section == "triggers"}
    if job := Job.objects.filter(queue=SCHEDULE_QUEUE, group__in=rules).first():
        raise Conflict(f"The {rules[job.group]} is going through contacts. Try again when it has finished.")


def _rename_in_pending(pending: Pending, old: str, new: str) -> None:
    try:
        item, contact = jsontext.loads(pending.item), jsontext.loads(pending.snapshot)
        contact["audiences"] = [new if each == old else each for each in contact["audiences"]]
        if pending.kind == Source.MEMBERSHIP and item["audience"] == old:
            item["audience"] = new
    except (ValueError, LookupError, TypeError):  # someone's SQL wrote it, and it will be set aside
        return
    Pending.objects.filter(pk=pending.pk).update(item=jsontext.dumps(item), snapshot=jsontext.dumps(contact))


@loss_finders.append
def _lost_members(graph: Graph, thing: Thing) -> Iterator[Consequence]:
    channel = thing.sort == AUDIENCES and graph.entry("channels", thing.within)
    if channel and (count := _members(channel.pk, thing.name).count()):
        yield Consequence(f"The audience {thing.name} would be gone, with its {counted(count, 'member')}.")


@loss_finders.append
def _lost_contacts(graph: Graph, thing: Thing) -> Iterator[Consequence]:
    channel = thing.sort == "channels" and graph.entry("channels", thing.name)
    if channel and (count := Contact.objects.filter(channel=channel.pk).count()):
        yield Consequence(f"{counted(count, 'contact')} would be out of reach, until it is added again.")
