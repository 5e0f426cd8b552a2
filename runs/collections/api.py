from typing import Any

from django.utils import timezone
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from fluxo.api import base
from fluxo.api.base import documented, page_of
from fluxo.core.catalog import catalog
from fluxo.expressions import show
from fluxo.schema import specs
from fluxo.schema.problems import unknown
from runs.collections.models import Item
from runs.collections.section import collections_of, find_collection
from runs.collections.store import Store, page


class CollectionSerializer(base.Serializer):
    name = serializers.CharField()
    description = serializers.CharField(source="spec.description", allow_null=True)


class CollectionItemSerializer(base.Serializer):
    key = serializers.CharField(source="shown_key")
    value = base.DataField(allow_null=True, help_text="Secrets in it are masked.")
    updated_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField(allow_null=True)


class PutResultSerializer(CollectionItemSerializer):
    created = serializers.BooleanField()


class PutItemSerializer(base.Serializer):
    value = base.DataField(allow_null=True)
    only_new = serializers.BooleanField(default=False, help_text="Leave an item that is there as it is.")
    expires_after = serializers.CharField(required=False, allow_null=True, help_text="Such as 7d.")

    def validate_expires_after(self, value: str | None) -> Any:
        try:
            return value and specs.read_duration(value)
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None


class EnvironmentQuery(base.Serializer):
    environment = serializers.CharField(required=False, help_text="Needed if there is more than one.")


class ItemsQuery(EnvironmentQuery):
    prefix = serializers.CharField(default="", allow_blank=True, trim_whitespace=False)
    limit = serializers.IntegerField(min_value=1, max_value=500, default=100)
    after = serializers.RegexField(r"^([0-9a-f]{2})+$", default="", help_text="Set by `next`.")


class CollectionList(base.OrganizationView):
    @documented("list_collections", page_of(CollectionSerializer))
    def get(self, request: Request, org: str) -> Response:
        known = list(collections_of(self.organization.pk).values())
        return Response({"results": CollectionSerializer(known, many=True).data, "next": None})


class StoreView(base.OrganizationView):
    def store(self, name: str) -> Store:
        if not (collection := find_collection(self.organization.pk, name)):
            raise exceptions.NotFound(unknown("collection", name, collections_of(self.organization.pk)))
        known = catalog(self.organization.pk).environments
        environment = self.read(EnvironmentQuery, self.request.query_params).get("environment")
        if not environment and len(known) != 1:
            raise exceptions.ValidationError({"environment": "Say which: items are kept per environment."})
        if environment and environment not in known:
            raise exceptions.ValidationError({"environment": unknown("environment", environment, known)})
        return Store(collection, environment or next(iter(known)), timezone.now())


class ItemList(StoreView):
    @documented("list_items", page_of(CollectionItemSerializer), query=ItemsQuery)
    def get(self, request: Request, org: str, name: str) -> Response:
        """In the order of their keys. A page of large values has fewer than `limit`."""
        store, query = self.store(name), self.read(ItemsQuery, request.query_params)
        items, after = page(store.listed(query["prefix"], bytes.fromhex(query["after"])), query["limit"])
        following = after and replace_query_param(request.build_absolute_uri(), "after", after)
        return Response({"results": CollectionItemSerializer(items, many=True).data, "next": following})


def _found(item: Item | None, key: str) -> Item:
    if item is None:
        raise exceptions.NotFound(f"There is no item {show(key)}.")
    return item


class ItemDetail(StoreView):
    @documented("get_item", CollectionItemSerializer, query=EnvironmentQuery)
    def get(self, request: Request, org: str, name: str, item_key: str) -> Response:
        return Response(CollectionItemSerializer(_found(self.store(name).get(item_key), item_key)).data)

    @documented("put_item", PutResultSerializer, query=EnvironmentQuery, body=PutItemSerializer)
    def put(self, request: Request, org: str, name: str, item_key: str) -> Response:
        store, body = self.store(name), self.read(PutItemSerializer, request.data)
        mask = catalog(self.organization.pk).variables(store.environment).mask
        item = store.draft(item_key, body["value"], mask, body.get("expires_after"))
        before = store.put(item, only_new=body["only_new"])
        stored = before if before and body["only_new"] else item
        return Response({**CollectionItemSerializer(stored).data, "created": before is None})

    @documented("delete_item", None, status=204, query=EnvironmentQuery)
    def delete(self, request: Request, org: str, name: str, item_key: str) -> Response:
        _found(self.store(name).delete(item_key), item_key)
        return Response(status=204)
