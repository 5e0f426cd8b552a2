"""The console's pages for collections and their items."""

import re
from typing import Annotated, Any

from django.contrib import messages
from django.contrib.admin import register
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.http import urlencode
from pydantic import Field

from fluxo.console.editor import DefinitionAdmin, EditorAdmin, Layout, Submission
from fluxo.console.schemas import schema_of
from fluxo.console.scoped import has_role, require
from fluxo.console.site import site
from fluxo.core.catalog import catalog
from fluxo.core.models import Role
from fluxo.db.fields import printable
from fluxo.expressions import show
from fluxo.schema import specs
from fluxo.schema.problems import Problem, Refused
from runs.collections.models import Collection, Item
from runs.collections.section import find_collection
from runs.collections.store import Store, page, unexpired

_PAGE = 50


def _items_url(collection: str, environment: str | None = None) -> str:
    query = {"collection": collection} | ({"environment": environment} if environment else {})
    return f"{reverse('admin:collections_item_changelist')}?{urlencode(query)}"


@register(Collection, site=site)
class CollectionAdmin(DefinitionAdmin):
    template = "collections/collection.html"
    list_display = ["name", "description", "expires_after", "contents"]
    empty_hint = (
        "A collection keeps values from one run to the next. Steps such as put_item and get_item use it."
    )

    def description(self, row: Collection) -> str:
        return str(row.definition.get("description", ""))

    def expires_after(self, row: Collection) -> str:
        return str(row.definition.get("expires_after", "never"))

    def contents(self, row: Collection) -> str:
        return format_html('<a class="fx-link" href="{}">Show the items</a>', _items_url(row.slug))

    def details(self, request: HttpRequest, row: Collection) -> dict[str, Any]:
        return super().details(request, row) | {"items_url": _items_url(row.slug)}


class ItemSpec(specs.Spec):
    value: Annotated[Any, specs.Hint(widget="value", nested=True)] = None
    expires_after: specs.Duration | None = Field(
        None,
        description="Counted from now. By default an item keeps its time, and a new one gets the collection's.",
    )


@register(Item, site=site)
class ItemAdmin(EditorAdmin):
    organization_field = "collection__organization"
    write_role = Role.OPERATE
    slug_label, slug_help = "Key", "Steps find the item by this."
    template = "collections/item.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(unexpired(timezone.now()), collection__removed_at=None)

    def _store(self, request: HttpRequest, item: Item | None = None) -> Store:
        """Return the item's store, or else the one that the query names."""
        organization = require(request, Role.VIEW)
        known = catalog(organization.pk).environments
        name = item.collection.slug if item else request.GET.get("collection", "")
        environment = item.environment if item else request.GET.get("environment") or min(known, default="")
        if not (collection := find_collection(organization.pk, name)) or (known and environment not in known):
            raise Http404
        return Store(collection, environment, timezone.now())

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        organization = require(request, Role.VIEW)
        if "collection" not in request.GET:
            return HttpResponseRedirect(reverse("admin:collections_collection_changelist"))
        store, prefix, after = (
            self._store(request),
            request.GET.get("prefix", ""),
            request.GET.get("after", ""),
        )
        position = bytes.fromhex(after) if re.fullmatch(r"([0-9a-f]{2})+", after) else b""
        items, following = page(store.listed(prefix, position).defer("sealed"), _PAGE)
        return self.show(
            request,
            "collections/items.html",
            None,
            title=f"Items of {store.collection.name}",
            store=store,
            environments=sorted(catalog(organization.pk).environments),
            prefix=prefix,
            rows=[(item, printable(item.shown_key), printable(show(item.value))) for item in items],
            count=store.listed(prefix).count(),
            after=following,
            may_write=has_role(request, Role.OPERATE),
        )

    def layout(self, request: HttpRequest, definition: dict[str, Any]) -> Layout:
        return Layout(schema_of(ItemSpec))

    def definition_of(self, row: Item) -> dict[str, Any]:
        return {"value": row.value}

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # Saving would put the mask in the place of the secret.
        return super().has_change_permission(request, obj) and not (obj and obj.sealed)

    def details(self, request: HttpRequest, row: Item) -> dict[str, Any]:
        return {"items_url": _items_url(row.collection.slug, row.environment)}

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        self._store(request)
        return self.edit(request, None, "", {})

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        item = self.find(request, object_id)
        return self.edit(request, item, item.shown_key, self.definition_of(item))

    def store(self, request: HttpRequest, row: Any, given: Submission) -> dict[str, Any]:
        store, spec = self._store(request, row), ItemSpec.read(given.definition)
        key, lifetime = row.shown_key if row else given.slug, spec.expires_after
        if row and row.expires_at and not lifetime:
            lifetime = row.expires_at - store.now
        mask = catalog(require(request, Role.OPERATE).pk).variables(store.environment).mask
        before = store.put(store.draft(key, spec.value, mask, lifetime), only_new=not row)
        if before and not row:
            raise Refused(Problem(("$slug",), "There is an item with this key already."))
        messages.success(request, f"The item {show(mask(key))} was saved.")
        return {"next": _items_url(store.collection.name, store.environment)}

    def delete_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        item = self.find(request, object_id)
        require(request, Role.OPERATE)
        if request.method != "POST":
            return self.show(request, "collections/delete.html", item, **self.details(request, item))
        item.delete()
        messages.success(request, f"The item {show(item.shown_key)} was deleted.")
        return HttpResponseRedirect(_items_url(item.collection.slug, item.environment))
