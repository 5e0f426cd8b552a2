"""Others may write `Contact`, `Membership` and `ContactEvent` with plain SQL, so their columns are public."""

from datetime import datetime
from typing import Any, NamedTuple

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from fluxo import jsontext
from fluxo.core.models import Definition, Organization
from fluxo.db import is_postgres
from fluxo.db.fields import JsonText, SafeText
from fluxo.db.keys import new_key, short
from runs.models import UNCHECKED

MAX_ID_LENGTH = 200


class Source(models.TextChoices):
    """What can happen to a contact. Each is also the kind of rule that reacts to it."""

    ATTRIBUTES = "attribute_change"
    MEMBERSHIP = "audience_membership"
    TRACKED = "friend_track_event"
    FORM = "form_submitted"
    CLICK = "campaign_click"


IMPORT_QUEUE = "attribute_change"
SCHEDULE_QUEUE = "scheduled_trigger_fire"
QUEUES: dict[str, str] = {
    Source.ATTRIBUTES: "attribute_change_realtime",
    Source.MEMBERSHIP: "audience_membership_trigger",
    Source.TRACKED: "friend_track_event_trigger",
    Source.FORM: "form_submitted_trigger",
    Source.CLICK: "campaign_click_trigger",
}


class JsonObject(JsonText):
    """`jsonb` on PostgreSQL, so that SQL can merge and query it. Numbers keep every digit."""

    def db_type(self, connection: Any) -> str:
        return "jsonb" if connection.vendor == "postgresql" else "text"

    def get_prep_value(self, value: Any) -> Any:
        # On PostgreSQL `bulk` sends whole rows as JSON, where text would become a JSON string.
        return value if is_postgres() else jsontext.dumps(value)

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str:
        return jsontext.dumps(value)


class Channel(Definition):
    pass


class Contact(models.Model):
    channel = models.ForeignKey(Channel, models.CASCADE, db_index=False, related_name="contacts")
    external_id = models.CharField("id", max_length=MAX_ID_LENGTH)
    attributes = JsonObject(default=dict)
    created_at = models.DateTimeField(default=timezone.now, db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["channel", "external_id"], name="contact_once")]

    def __str__(self) -> str:
        return self.external_id


class Membership(models.Model):
    contact = models.ForeignKey(Contact, **UNCHECKED)
    audience = models.CharField(max_length=100)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["contact", "audience"], name="membership_once")]
        indexes = [models.Index(fields=["audience", "contact"], name="membership_by_audience")]


class ContactEvent(models.Model):
    """One entry in a contact's history: a change, or something that the contact did."""

    contact = models.ForeignKey(Contact, **UNCHECKED)
    kind = models.CharField(max_length=40, choices=Source.choices)
    item = models.TextField(help_text="JSON, unless someone's SQL wrote something else.")
    event_id = models.CharField(max_length=MAX_ID_LENGTH, null=True)
    origin = SafeText(db_default="SQL")
    in_batch = models.BooleanField(db_default=False)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "contacts_happening"  # the released name
        indexes = [
            models.Index(fields=["contact", "id"], name="happening_by_contact"),
            models.Index(
                fields=["event_id"], condition=models.Q(event_id__isnull=False), name="happening_by_id"
            ),
        ]

    @property
    def data(self) -> Any:
        """Return the item, or its text if it is not JSON."""
        try:
            return jsontext.loads(self.item)
        except (ValueError, RecursionError):
            return self.item


class Pending(models.Model):
    """A contact event that rules have yet to decide. Written under its contact's lock, so ids give the order."""

    queue = models.CharField(max_length=40)
    channel = models.ForeignKey(Channel, **UNCHECKED)
    contact = models.ForeignKey(Contact, **UNCHECKED)
    kind = models.CharField(max_length=40)
    event_id = models.CharField(max_length=MAX_ID_LENGTH, null=True)
    # JSON as plain text, so that a malformed row can still be fetched and set aside.
    item = models.TextField()
    snapshot = models.TextField(help_text="{Contact} right after the change.")
    chain = models.TextField(db_default="[]", help_text="The triggers whose runs led to it.")
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(fields=["queue", "channel", "id"], name="pending_in_order")]


class PendingRow(NamedTuple):
    """A row of `Pending`, at a fraction of the cost of the model."""

    pk: int
    queue: str
    channel_id: int
    contact_id: int
    kind: str
    event_id: str | None
    item: str
    snapshot: str
    chain: str
    created_at: datetime


class DeadLetter(models.Model):
    """A pending event or a queue message that could not be read."""

    key = models.UUIDField(primary_key=True, default=new_key)
    organization = models.ForeignKey(
        Organization, models.CASCADE, null=True, related_name="+", help_text="A queue message has none."
    )
    queue = SafeText()
    reason = SafeText()
    content = JsonText()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Dead letter {short(self.key)}"


class ImportStatus(models.TextChoices):
    UPLOADING = "uploading"
    WAITING = "waiting"
    RUNNING = "running"
    PREVIEWED = "previewed"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


class Import(models.Model):
    key = models.UUIDField(primary_key=True, default=new_key)
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="+")
    name = SafeText(blank=True)
    actor = models.CharField(max_length=200)
    options = JsonText(default=dict)
    status = models.CharField(max_length=10, choices=ImportStatus.choices, default=ImportStatus.UPLOADING)
    error = SafeText(blank=True)
    columns = JsonText(null=True, help_text="How each column is read, once the whole file is surveyed.")
    sample = JsonText(default=list, help_text="The first rows, as they are read.")
    notes = JsonText(default=list, help_text="What the user should know about the file.")
    forecast = JsonText(null=True, help_text="What a preview found the rows that are not done would do.")
    rows = models.IntegerField(null=True)
    line = models.IntegerField(default=0, help_text="Rows up to this line are done.")
    created = models.IntegerField(default=0)
    updated = models.IntegerField(default=0)
    unchanged = models.IntegerField(default=0)
    refused = models.IntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Import {short(self.key)}"

    @property
    def done(self) -> int:
        """Return how many rows are done. `refused` also counts those that a preview found."""
        foreseen = self.forecast["refused"] if self.forecast else 0
        return int(self.created + self.updated + self.unchanged + self.refused - foreseen)


class ImportPart(models.Model):
    """A piece of an uploaded file. It is in the database since any worker may have to read it."""

    owner = models.ForeignKey(Import, models.CASCADE, related_name="parts")
    content = models.BinaryField()


class RefusedRow(models.Model):
    owner = models.ForeignKey(Import, models.CASCADE, db_index=False, related_name="refused_rows")
    line = models.IntegerField()
    message = SafeText()

    class Meta:
        indexes = [models.Index(fields=["owner", "line"], name="refused_row_by_line")]
