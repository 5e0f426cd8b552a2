"""A collection as users write it, and as the rest of Fluxo looks it up."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from fluxo.core.definitions import cache
from fluxo.core.definitions.sections import Section, sections
from fluxo.schema import specs
from runs.collections.models import Collection

CollectionName = Annotated[specs.Name, specs.Hint(choices="collections")]


class CollectionSpec(specs.Spec):
    description: specs.Label | None = Field(None, description="For people: what it holds.")
    expires_after: specs.Duration | None = Field(
        None, description="For an item that is put without a time of its own. By default it stays."
    )


@dataclass(frozen=True)
class KnownCollection:
    pk: int
    name: str
    spec: CollectionSpec


def collections_of(organization_id: int) -> dict[str, KnownCollection]:
    def load() -> dict[str, KnownCollection]:
        rows = Collection.objects.filter(organization=organization_id, removed_at=None).order_by("slug")
        return {
            row.slug: KnownCollection(row.pk, row.slug, CollectionSpec.read(row.definition)) for row in rows
        }

    return cache.cached((Collection, organization_id), load)


def find_collection(organization_id: int, name: str) -> KnownCollection | None:
    if name not in collections_of(organization_id):
        cache.refresh()  # it may be only just saved
    return collections_of(organization_id).get(name)


@sections.register
class Collections(Section[Collection]):
    name, singular, order, model, spec = "collections", "collection", 45, Collection, CollectionSpec
