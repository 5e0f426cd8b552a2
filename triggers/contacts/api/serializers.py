from typing import Any

from django.conf import settings
from drf_spectacular.utils import extend_schema_field, extend_schema_serializer
from rest_framework import serializers

from fluxo.api.base import DataField, Paging, Serializer
from triggers.contacts import exports, selection
from triggers.contacts.imports.options import Options
from triggers.contacts.models import MAX_ID_LENGTH, Import, ImportStatus, Source

REFUSED_SHOWN = 100


class Strict(Serializer):
    """A serializer that refuses unknown fields, so that a misspelt one is not dropped in silence."""

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if strangers := self.initial_data.keys() - self.fields.keys():
            message = f"There is no such field; there are {', '.join(self.fields)}."
            raise serializers.ValidationError(dict.fromkeys(strangers, message))
        return attrs


def _map(**options: Any) -> serializers.DictField:
    return serializers.DictField(child=DataField(allow_null=True), **options)


class CampaignSerializer(Strict):
    url = serializers.CharField()


class ChannelBodySerializer(Serializer):
    name = serializers.CharField(required=False)
    environment = serializers.CharField()
    credential = serializers.CharField(required=False)
    audiences = serializers.ListField(child=serializers.CharField(), default=list)
    campaigns = serializers.DictField(child=CampaignSerializer(), default=dict)
    attributes = serializers.DictField(
        child=serializers.CharField(), default=dict, help_text="Types by name."
    )


class ChannelSerializer(ChannelBodySerializer):
    slug = serializers.CharField()


class ContactSerializer(Serializer):
    id = serializers.CharField()
    attributes = _map()
    audiences = serializers.ListField(child=serializers.CharField())


class ContactChangeSerializer(Strict):
    attributes = _map(default=dict, help_text="Merged into those that it has. Null removes one.")


class NumberedPaging(Paging):
    before = serializers.IntegerField(  # type: ignore[assignment]
        required=False, min_value=0, max_value=2**63 - 1, help_text="Set by `next`."
    )


class SelectionQuery(Serializer):
    audience = serializers.CharField(required=False)
    q = serializers.CharField(required=False, help_text="Text in the id or in a value, in any letter case.")
    attribute = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Each has its `operator` and its `value`."
    )
    operator = serializers.ListField(child=serializers.ChoiceField(list(selection.OPERATORS)), required=False)
    value = serializers.ListField(child=serializers.CharField(), required=False)


class ContactQuery(NumberedPaging, SelectionQuery):
    pass


class ExportQuery(SelectionQuery):
    format = serializers.ChoiceField(exports.FORMATS, default="csv")


class ContactCountSerializer(Serializer):
    count = serializers.IntegerField()


class ContactEventSerializer(Strict):
    type = serializers.ChoiceField([Source.TRACKED.value, Source.FORM.value, Source.CLICK.value])
    id = serializers.CharField(
        required=False, max_length=MAX_ID_LENGTH, help_text="Makes a retry a duplicate."
    )
    event = serializers.CharField(required=False, max_length=200, help_text="For friend_track_event.")
    properties = _map(default=dict)
    form = serializers.CharField(required=False, max_length=200, help_text="For form_submitted.")
    answers = _map(default=dict)
    campaign = serializers.CharField(required=False, help_text="For campaign_click.")
    url = serializers.CharField(required=False, help_text="By default the campaign's.")


@extend_schema_serializer(component_name="Happening")  # the released name
class HistoryEntrySerializer(Serializer):
    type = serializers.CharField(source="kind")
    id = serializers.CharField(source="event_id", allow_null=True)
    item = DataField(source="data")
    origin = serializers.CharField()
    created_at = serializers.DateTimeField()


def _option(name: str) -> dict[str, Any]:
    return {"required": False, "help_text": Options.model_fields[name].description}


class ImportOptionsSerializer(Strict):
    id_column = serializers.CharField(**_option("id_column"))
    encoding = serializers.CharField(**_option("encoding"))
    date_order = serializers.ChoiceField(["dmy", "mdy"], **_option("date_order"))
    decimal_mark = serializers.ChoiceField(["point", "comma"], **_option("decimal_mark"))
    calendar = serializers.ChoiceField(["gregorian", "buddhist"], **_option("calendar"))
    sheet = serializers.CharField(**_option("sheet"))
    preview = serializers.BooleanField(default=False, help_text="Read the file, and write nothing yet.")


class RefusedRowSerializer(Serializer):
    line = serializers.IntegerField()
    message = serializers.CharField()


class ForecastSerializer(Serializer):
    created = serializers.IntegerField()
    updated = serializers.IntegerField()
    unchanged = serializers.IntegerField()
    refused = serializers.IntegerField()


class ImportSerializer(Serializer):
    key = serializers.UUIDField()
    url = serializers.SerializerMethodField(help_text="Where to follow it.")
    status = serializers.ChoiceField(ImportStatus.values)
    error = serializers.CharField(allow_blank=True)
    options = DataField()
    columns = DataField(allow_null=True)
    sample = DataField()
    notes = serializers.ListField(child=serializers.CharField(), help_text="Such as ids on several rows.")
    forecast = ForecastSerializer(allow_null=True, help_text="After a preview: what starting would do.")
    rows = serializers.IntegerField(allow_null=True)
    done = serializers.IntegerField()
    created = serializers.IntegerField()
    updated = serializers.IntegerField()
    unchanged = serializers.IntegerField()
    refused = serializers.IntegerField()
    refused_rows = serializers.SerializerMethodField(help_text=f"The first {REFUSED_SHOWN}.")
    created_at = serializers.DateTimeField()

    def get_url(self, record: Import) -> str:
        owner = f"organizations/{record.organization.slug}/channels/{record.channel.slug}"
        return f"{settings.FLUXO_PUBLIC_URL}/api/v1/{owner}/imports/{record.key}"

    @extend_schema_field(RefusedRowSerializer(many=True))
    def get_refused_rows(self, record: Import) -> list[Any]:
        rows = record.refused_rows.order_by("line").values("line", "message")
        return list(rows[:REFUSED_SHOWN]) if record.refused else []


class DeadLetterSerializer(Serializer):
    key = serializers.UUIDField()
    queue = serializers.CharField()
    reason = serializers.CharField()
    content = DataField()
    created_at = serializers.DateTimeField()


class CorrectionSerializer(Strict):
    kind = serializers.ChoiceField(Source.values, required=False)
    item = _map(required=False, help_text="Replaces the malformed one.")
