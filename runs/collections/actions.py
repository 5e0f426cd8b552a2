"""The steps that read and write a collection, in the environment of their run."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from fluxo import jsontext
from fluxo.core.catalog import Catalog
from fluxo.expressions import files, parse_template
from fluxo.schema import specs
from fluxo.schema.problems import Problem, unknown
from runs.actions.base import Action, Output, Pause, StepContext, StepError, actions
from runs.actions.templated import OrTemplate, filled_in
from runs.collections import locks
from runs.collections.models import Item
from runs.collections.section import CollectionName, collections_of, find_collection
from runs.collections.store import Content, Store, content_of
from runs.files.store import Reader

MAX_LISTED = 10_000
_MAX_LISTED_SIZE = 20 * 1024**2
_READ_AT_ONCE = 50
Limit = Annotated[int, Field(ge=1, le=MAX_LISTED), specs.NoBoolean]


class OfCollection(specs.Spec):
    collection: CollectionName


class OfItem(OfCollection):
    key: specs.Template


class CollectionAction(Action):
    effect = "database"

    def check(self, settings: Any, catalog: Catalog, environment: str | None) -> Iterable[Problem]:
        if settings.collection not in (known := collections_of(catalog.organization.pk)):
            yield Problem(("collection",), unknown("collection", settings.collection, known))

    def prepare(self, step: StepContext) -> None:
        step.prepared = _key(step)

    def resume(self, step: StepContext) -> Output | Pause:
        """Try again, after another transaction held the item."""
        return self.execute(step)


def _store(step: StepContext) -> Store:
    if not (collection := find_collection(step.run.organization_id, step.settings.collection)):
        raise StepError(f'The collection "{step.settings.collection}" no longer exists.')
    return Store(collection, step.run.environment, step.scope.now)


def _key(step: StepContext) -> str:
    # Or all events that lack a value would share one item.
    if (key := parse_template(step.settings.key).complete_text(step.scope)) is None:
        raise StepError(f"The key {step.settings.key} came out empty, or has a value that is missing.")
    return key


def _read(step: StepContext, items: Iterable[Item]) -> list[Content]:
    """Return the items as they were put. What was secret in the run that put them is so in this one."""
    found, size = [], 0
    for each in map(content_of, items):
        if (size := size + len(jsontext.encode(each.value))) > _MAX_LISTED_SIZE:
            raise StepError(
                "The items are larger than the limit of 20 MB. Lower `limit`, and page with `after`."
            )
        found.append(each)
    step.mask = step.mask.plus(secret for each in found for secret in each.secrets)
    return found


def _value(step: StepContext, item: Item | None) -> Any:
    return _read(step, [item])[0].value if item else None


def _with_own_files(step: StepContext, value: Any) -> Any:
    """Return the value with the content of its files in it, since an item outlives the run that stores them."""

    def filled(file: dict[str, Any]) -> dict[str, Any]:
        whole = files.with_contents(file, reader := Reader(step.run.organization_id))
        if isinstance(content := whole.get(files.CONTENT), str) and (
            reader.read_a_secret or step.mask.holds_secret(content)
        ):
            step.mask = step.mask.plus([content])
        return dict(whole)

    return files.replace_files(value, filled)


@actions.register
class PutItem(CollectionAction):
    name, label = "put_item", "Put an item in a collection"
    result_fields = "created previous"

    class Settings(OfItem):
        value: specs.Structure = None
        only_new: Annotated[specs.Structure, OrTemplate(bool)] = Field(
            False, description="Leave an item that is there already as it is."
        )
        expires_after: Annotated[specs.Structure, OrTemplate(specs.Duration)] = Field(
            None, description="Such as 7d. By default the collection's."
        )

    def prepare(self, step: StepContext) -> None:
        key, value = _key(step), _with_own_files(step, step.value(step.settings.value))
        item = _store(step).draft(key, value, step.mask, filled_in(step, "expires_after"))
        step.prepared = item, bool(filled_in(step, "only_new"))

    def execute(self, step: StepContext) -> Output | Pause:
        item, only_new = step.prepared
        if not locks.try_lock(item.pk):
            return Pause(step.scope.now)
        before = _store(step).put(item, only_new=only_new)
        return {"created": before is None, "previous": _value(step, before)}


@actions.register
class GetItem(CollectionAction):
    name, label, Settings = "get_item", "Get an item from a collection", OfItem
    result_fields = "found value"

    def execute(self, step: StepContext) -> Output:
        item = _store(step).get(step.prepared)
        return {"found": item is not None, "value": _value(step, item)}


@actions.register
class DeleteItem(CollectionAction):
    name, label, Settings = "delete_item", "Delete an item from a collection", OfItem
    result_fields = "found value"

    def execute(self, step: StepContext) -> Output | Pause:
        store, key = _store(step), step.prepared
        if not locks.try_lock(store.id_of(key)):
            return Pause(step.scope.now)
        item = store.delete(key)
        return {"found": item is not None, "value": _value(step, item)}


@actions.register
class ListItems(CollectionAction):
    name, label = "list_items", "List the items of a collection"
    result_fields = "items more"

    class Settings(OfCollection):
        prefix: specs.Template = Field("", description="Only keys that start with this.")
        limit: Annotated[specs.Structure, OrTemplate(Limit)] = Field(
            None, description=f"By default, and at most, {MAX_LISTED:,}."
        )
        after: specs.Template = Field("", description="Only keys that come after this one.")

    def prepare(self, step: StepContext) -> None:
        limit = filled_in(step, "limit") or MAX_LISTED
        step.prepared = step.text(step.settings.prefix), step.text(step.settings.after), limit

    def execute(self, step: StepContext) -> Output:
        (prefix, after, limit), store = step.prepared, _store(step)
        rows = store.listed(prefix, store.position_of(after))
        found = _read(step, rows[:limit].iterator(_READ_AT_ONCE))
        return {
            "items": [{"key": each.key, "value": each.value} for each in found],
            "more": len(found) == limit and rows[limit:].exists(),
        }
