from uuid import UUID, uuid4

from django.db import models
from django.utils import timezone

from fluxo.db.fields import JsonText, printable
from fluxo.schema.problems import Refused


class Organization(models.Model):
    key = models.UUIDField(default=uuid4, unique=True, editable=False)
    slug = models.SlugField(max_length=100, unique=True)
    name = models.CharField(max_length=200)
    timezone = models.CharField(max_length=64, default="UTC")
    alarm_workflow = models.CharField(max_length=100, blank=True)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def find(cls, key_or_slug: str) -> "Organization | None":
        try:
            return cls.objects.filter(key=UUID(key_or_slug)).first()
        except ValueError:
            return cls.objects.filter(slug=printable(key_or_slug)).first()

    @classmethod
    def named(cls, key_or_slug: str) -> "Organization":
        if organization := cls.find(key_or_slug):
            return organization
        raise Refused(f'There is no organization "{key_or_slug}".')


class Definition(models.Model):
    """An entry of one section of the file. `definition` holds it as the file would, without secrets."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    slug = models.CharField(max_length=120)
    definition = JsonText(default=dict)
    # A removed entry keeps its row, so that history still names it and its memory survives a return.
    removed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["organization", "slug"], name="%(class)s_slug")]

    def __str__(self) -> str:
        return str(self.definition.get("name") or self.slug)


class Environment(Definition):
    pass


class DataType(Definition):
    class Meta(Definition.Meta):
        verbose_name = "type"


class Credential(Definition):
    sealed = models.TextField(help_text="The secret fields, encrypted.")


class Change(models.Model):
    """Who changed what, and to what. Never pruned: it is also how a past definition is read."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    section = models.CharField(max_length=40)
    slug = models.CharField(max_length=100)
    definition = JsonText(null=True, help_text="Null when it was removed.")
    before = JsonText(null=True, help_text="Null for a definition, whose previous change has it.")
    summary = models.TextField()
    actor = models.CharField(max_length=200)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["organization", "section", "slug", "id"], name="change_history"),
            models.Index(fields=["organization", "actor", "id"], name="change_by_actor"),
        ]

    def __str__(self) -> str:
        return f"{self.section}.{self.slug}: {self.summary}"
