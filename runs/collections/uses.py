"""What is lost with a collection or an environment."""

from collections.abc import Iterator

from django.conf import settings
from django.utils import timezone

from fluxo.core.uses.consequences import Consequence, counted, loss_finders
from fluxo.core.uses.graph import Graph
from fluxo.core.uses.mentions import Thing
from runs.collections.models import Item
from runs.collections.store import unexpired


@loss_finders.append
def _items(graph: Graph, thing: Thing) -> Iterator[Consequence]:
    items = Item.objects.filter(unexpired(timezone.now()))
    for collection in graph.entries("collections"):
        own = items.filter(collection=collection.pk)
        if collection.thing == thing and (count := own.count()):
            days = settings.FLUXO_HISTORY_DAYS
            yield Consequence(
                f"{counted(count, 'item')} would be deleted, unless it is added again within {days} days."
            )
        elif thing.sort == "environments" and (count := own.filter(environment=thing.name).count()):
            yield Consequence.at(
                collection, f"{counted(count, 'item')} in {thing.name} would be out of reach."
            )
