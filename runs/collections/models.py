from django.db import models

from fluxo.core.models import Definition
from fluxo.db.fields import JsonText

# No UTF-8 has this byte, so it can end a key's text, and sorts after all that can follow a prefix.
END_OF_TEXT = b"\xff"


class Collection(Definition):
    pass


class Item(models.Model):
    """`shown_key` and `value` may be shown. If either had to be masked, `sealed` has both as they were put."""

    id = models.UUIDField(primary_key=True, help_text="A digest of collection, environment and key.")
    collection = models.ForeignKey(Collection, models.CASCADE, related_name="items", db_index=False)
    environment = models.CharField(max_length=100)
    # Bytes sort alike on both databases and in every locale. A masked key is made unique by the id behind it.
    sort_key = models.BinaryField()
    value = JsonText(null=True)
    sealed = models.TextField(default="")
    updated_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["collection", "environment", "sort_key"], name="item_by_key"),
            models.Index(
                fields=["expires_at"], condition=models.Q(expires_at__isnull=False), name="item_expiry"
            ),
        ]

    def __str__(self) -> str:
        return self.shown_key

    @property
    def shown_key(self) -> str:
        return bytes(self.sort_key).partition(END_OF_TEXT)[0].decode()
