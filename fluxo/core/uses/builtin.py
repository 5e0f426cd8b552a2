"""The mentions and the losses of what the core owns: variables, credentials, types and groups."""

from collections.abc import Iterator

from fluxo.core.models import Grant, Group
from fluxo.core.uses.consequences import Consequence, counted, loss_finders
from fluxo.core.uses.graph import Graph, Sort, Use, parts
from fluxo.core.uses.mentions import Mention, Thing, finders
from fluxo.core.uses.reading import Reading
from fluxo.core.variables import credential_named_by
from fluxo.schema import types

VARIABLES = "variables"


class Variables(Sort):
    """A workflow reads a variable in whichever environment it runs, so one name is one thing in all of them."""

    name, singular = VARIABLES, "variable"

    def means(self, graph: Graph, use: Use, thing: Thing) -> bool:
        return use.mention.thing.name.casefold() == thing.name.casefold()


parts[VARIABLES] = Variables()


def variables_read(reading: Reading) -> Iterator[Mention]:
    for text, reference in reading.references():
        if reference.starts_at("Env") and reference.path[1:]:
            thing = Thing(VARIABLES, str(reference.path[1]))
            yield Mention(thing, text.path, text=text, node=reference, position=1)


finders.append(variables_read)


@finders.append
def _in_environment(reading: Reading) -> Iterator[Mention]:
    for name in reading.keys_at(VARIABLES) if reading.section == "environments" else ():
        yield Mention(Thing(VARIABLES, name, reading.slug), (VARIABLES, name), declares=True, is_key=True)
        if credential := credential_named_by(reading.at(VARIABLES, name)):
            yield Mention(Thing("credentials", credential), (VARIABLES, name, "credential"))


@finders.append
def _in_credential(reading: Reading) -> Iterator[Mention]:
    for name in reading.keys_at("environments") if reading.section == "credentials" else ():
        yield Mention(Thing("environments", name), ("environments", name), is_key=True)


@finders.append
def _in_type(reading: Reading) -> Iterator[Mention]:
    for path, name in types.referred(reading.definition) if reading.section == "types" else ():
        yield Mention(Thing("types", name), path)


@loss_finders.append
def _secrets(graph: Graph, thing: Thing) -> Iterator[Consequence]:
    if thing.sort == "credentials" and (entry := graph.entry(thing.sort, thing.name)):
        is_connected = Grant.objects.filter(credential=entry.pk).exclude(sealed="").exists()
        also = ", and so are the tokens that its provider gave" * is_connected
        yield Consequence(f"Its secrets are erased{also}. Fluxo cannot bring them back.")


@loss_finders.append
def _members(graph: Graph, thing: Thing) -> Iterator[Consequence]:
    if thing.sort == "groups" and (entry := graph.entry(thing.sort, thing.name)):
        count = Group.members.through.objects.filter(group=entry.pk).count()
        if count:
            yield Consequence(
                f"{counted(count, 'member')} would leave it, and not return if it is added again."
            )
