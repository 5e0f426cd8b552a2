from django.db import models

from fluxo.db.fields import JsonText
from fluxo.db.keys import new_key


class Counter(models.Model):
    """A number that other processes watch."""

    name = models.CharField(primary_key=True, max_length=100)
    value = models.BigIntegerField(default=0)

    class Meta:
        app_label = "core"


class Heartbeat(models.Model):
    """When a worker, an agent or the tick last gave a sign of life."""

    name = models.CharField(primary_key=True, max_length=200)
    queues = JsonText(default=list)
    offers = JsonText(default=list)
    seen_at = models.DateTimeField()

    class Meta:
        app_label = "core"

    def __str__(self) -> str:
        return self.name


class Leased(models.Model):
    """A row that workers claim; `work.leases` has the protocol."""

    key = models.UUIDField(primary_key=True, default=new_key)
    queue = models.CharField(max_length=40)
    group = models.BigIntegerField(
        default=0, help_text="Groups take turns, so that one backlog delays no other."
    )
    ready = models.BooleanField(default=True)
    due_at = models.DateTimeField(
        null=True, help_text="When it becomes ready: a wait ends, or a lease runs out."
    )
    lease = models.UUIDField(null=True)
    claims = models.IntegerField(default=0, help_text="Claims since a worker last wrote a result.")

    class Meta:
        abstract = True
        indexes = [
            models.Index(
                fields=["queue", "group", "key"], condition=models.Q(ready=True), name="%(class)s_ready"
            ),
            models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="%(class)s_due"),
        ]


class Job(Leased):
    """Long work that is not a run, such as a poll or an import. The row goes when the work is done."""

    handler = models.CharField(max_length=100)
    payload = JsonText(default=dict)
    demands = models.TextField(blank=True, help_text="What an agent must offer: sorted, with commas between.")
    only = models.CharField(max_length=200, null=True, unique=True, help_text="No two jobs share this.")

    class Meta(Leased.Meta):
        app_label = "core"
