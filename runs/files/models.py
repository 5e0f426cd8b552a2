from django.db import models

from fluxo.core.models import Organization
from fluxo.db.fields import SafeText
from fluxo.db.keys import new_key


class StoredFile(models.Model):
    """A file in a result of one run. A run that gets a file from another has its own row, so each is pruned alone."""

    key = models.UUIDField(primary_key=True, default=new_key)
    organization = models.ForeignKey(
        Organization, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+"
    )
    run = models.UUIDField()
    step = models.CharField(max_length=100)
    content_key = models.UUIDField(db_index=True, help_text="What values hold in place of the content.")
    name = SafeText()
    content_type = models.TextField()
    size = models.BigIntegerField()
    secret = models.BooleanField(help_text="The content is encrypted, and only steps can read it.")
    content = models.BinaryField()

    class Meta:
        app_label = "runs"
        verbose_name = "file"
        constraints = [models.UniqueConstraint(fields=["run", "content_key"], name="file_once_per_run")]
