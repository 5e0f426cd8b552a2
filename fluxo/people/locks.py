"""Pauses after wrong guesses. django-axes counts passwords per name and address, allauth codes per account."""

from allauth.core import ratelimit
from axes.attempts import get_cool_off_threshold
from axes.models import AccessAttempt
from axes.utils import reset
from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Sum
from django.http import HttpRequest


def is_locked(user: User) -> bool:
    """Tell whether wrong passwords have locked the account for any address."""
    recent = AccessAttempt.objects.filter(username=user.username, attempt_time__gte=get_cool_off_threshold())
    by_address = recent.values("ip_address").annotate(failures=Sum("failures_since_start"))
    return bool(by_address.filter(failures__gte=settings.AXES_FAILURE_LIMIT).exists())


def lift(request: HttpRequest, user: User) -> None:
    reset(username=user.username)
    ratelimit.clear(request, action="login_failed", key=f"mfa-auth-user-{user.pk}")


class LiftedByNewPassword:
    """Django tells its password validators of each new password, whichever page or command set it."""

    def validate(self, password: str, user: User | None = None) -> None:
        pass

    def get_help_text(self) -> str:
        return "A new password lifts a lock."

    def password_changed(self, password: str, user: User) -> None:
        reset(username=user.username)
