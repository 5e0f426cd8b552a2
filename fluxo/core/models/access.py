import hashlib
import secrets

from django.conf import settings
from django.db import models
from django.utils import timezone

from fluxo.core.models.definitions import Definition, Organization


class Role(models.TextChoices):
    """Each role may do all that the ones before it may."""

    MEMBER = "member", "Member: submit forms and approve, where allowed"
    VIEW = "view", "View: definitions and history"
    OPERATE = "operate", "Operate: Start now, retry, replay"
    MANAGE = "manage", "Manage definitions"

    def and_above(self) -> list[str]:
        return Role.values[Role.values.index(self.value) :]


class Member(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role.choices, default=Role.MEMBER)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "user"], name="member_once")]

    def __str__(self) -> str:
        return str(self.user)


class Group(Definition):
    members = models.ManyToManyField(Member, related_name="groups", blank=True)


class ApiToken(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    name = models.CharField(max_length=100)
    role = models.CharField(max_length=10, choices=Role.choices[1:], default=Role.MANAGE)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def digest_of(token: str) -> str:
        # A token is 256 random bits, so a fast hash is enough.
        return hashlib.sha256(token.encode()).hexdigest()

    def issue(self) -> str:
        """Save the token and return its text, which is stored nowhere."""
        token = f"fluxo_{secrets.token_urlsafe(32)}"
        self.digest = self.digest_of(token)
        self.save()
        return token
