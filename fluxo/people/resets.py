"""Links that set a new password. They are signed, not stored, and work once."""

from typing import Any

from allauth.account.utils import user_pk_to_url_str
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.mail import EmailMessage
from django.db.models import Q
from django.urls import reverse

from fluxo.core.models import Member, Organization, Role
from fluxo.people import mail


class Tokens(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        """A manager may have kept a link, so it ends when the account's reach or its managers change."""
        managers = Q(role=Role.MANAGE, organization__in=Organization.objects.filter(members__user=user))
        members = Member.objects.filter(Q(user=user) | managers).order_by("pk")
        reach = user.is_active, user.is_superuser, list(members.values_list("pk", "user__is_active"))
        return f"{super()._make_hash_value(user, timestamp)}{reach}"


def link(user: User) -> str:
    parts = {"uidb36": user_pk_to_url_str(user), "key": Tokens().make_token(user)}
    return settings.FLUXO_PUBLIC_URL + reverse("account_reset_password_from_key", kwargs=parts)


def message(user: User) -> EmailMessage:
    return mail.compose("reset", user.email, user=user, link=link(user))
