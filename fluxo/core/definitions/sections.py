"""A section is one top-level map of the file, such as `workflows`. Each layer registers its own."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.utils import timezone
from pydantic import TypeAdapter, ValidationError

from fluxo.core.models import Change, Definition, Organization
from fluxo.schema import specs
from fluxo.schema.problems import Problem, Refused
from fluxo.schema.registry import Registry
from fluxo.schema.salvage import StandIns

D = TypeVar("D", bound=Definition)
UNKNOWN = object()  # a credential's field whose environment variable is not set, in work that is never kept


@dataclass
class Edit(Generic[D]):
    """A change to one entry that is being saved."""

    row: D  # with the new `definition`
    before: dict[str, Any] | None  # None when it is new
    actor: str


class Section(Generic[D]):
    name: str
    singular: str
    order: int  # sections are saved from low to high
    model: type[D]
    spec: ClassVar[type[specs.Spec]]
    slug_type: ClassVar[TypeAdapter[str]] = TypeAdapter(specs.Name)
    # False if no other section reads this one, so that an edit needs only its own check.
    is_referred_to = True
    stand_ins: ClassVar[StandIns] = {}
    also_writes: tuple[type[Model], ...] = ()  # the other tables to which `save` adds rows

    def stored(self) -> QuerySet[D]:
        """Return the rows of all organizations, including removed ones."""
        return self.model._default_manager.all()

    def rows(self, organization: Organization) -> QuerySet[D]:
        return self.stored().filter(organization=organization, removed_at=None).order_by("slug")

    def read_slug(self, slug: str) -> str:
        try:
            return self.slug_type.validate_python(slug)
        except ValidationError as error:
            raise Refused(error.errors()[0]["msg"].removeprefix("Value error, ")) from None

    def read(self, row: D, data: Any) -> dict[str, Any]:
        """Check what the user wrote, on its own, and return it in its shortest form. Raises `Refused`."""
        return self.spec.read(data).data()

    def save(self, edit: Edit[D]) -> list[str]:
        """Store the entry if need be. Returns what changed besides its definition, in words."""
        if edit.row.definition != edit.before:
            edit.row.save()
        return []

    def recorded(self, edit: Edit[D], change: Change) -> None:
        """Called after the change has been recorded."""

    def check(self, row: D) -> Iterable[Problem]:
        """Yield the problems between this entry and others. It is called once all are stored."""
        return ()

    def before_checks(self, rows: list[D]) -> None:
        """Load in a few queries what checking these rows will need."""

    def settle_all(self, edits: list[Edit[D]]) -> None:
        """These entries changed, and all checks have passed: start what follows from them."""

    def organization_changed(self, organization_id: int, before: dict[str, Any]) -> None:
        """The organization's own settings changed, and all checks have passed."""

    def remove(self, row: D) -> None:
        row.removed_at = timezone.now()
        row.save()


sections: Registry[Section[Any]] = Registry("section")


def in_order() -> list[Section[Any]]:
    return sorted(sections, key=lambda section: section.order)
