"""Fits allauth to Fluxo."""

import time
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.mfa.adapter import DefaultMFAAdapter
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from fluxo.clients import client_ip
from fluxo.core.credentials import vault
from fluxo.people import accounts, mail, resets

_SIGNED_IN_AT = "signed_in_at"
# By the name of allauth's template. What is not here goes unsaid.
_MESSAGES = {
    "password_changed": "Your password is set. Sign in with it.",
    "totp_activated": "Your second factor is on.",
    "totp_deactivated": "Your second factor is off.",
    "account_connected": "Single sign-on is connected.",
    "account_connected_updated": "Single sign-on is connected.",
    "account_connected_other": "That identity is connected to another account.",
}


class Accounts(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "incorrect_password": "This is not your password.",
        "too_many_login_attempts": "Too many wrong codes. Try again later, or ask a manager to lift the lock.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def get_client_ip(self, request: HttpRequest) -> str:
        return client_ip(request) or "unknown"

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        """Leave wrong passwords to django-axes. allauth would lock the account for every address."""

    def get_login_stages(self) -> list[str]:
        return ["allauth.mfa.stages.AuthenticateStage"]

    def login(self, request: HttpRequest, user: User) -> None:
        super().login(request, user)
        request.session[_SIGNED_IN_AT] = time.time()

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        messages.error(request, "This account is closed.")
        return redirect("sign-in")

    def is_reauthentication_required(self, **context: Any) -> bool:
        """Someone who has just signed in need not show again who they are."""
        age = time.time() - self.request.session.get(_SIGNED_IN_AT, 0)
        return not 0 <= age < settings.ACCOUNT_REAUTHENTICATION_TIMEOUT

    def get_reauthentication_methods(self, user: User) -> list[dict[str, str]]:
        methods: list[dict[str, str]] = super().get_reauthentication_methods(user)
        if user.is_authenticated and accounts.identities(user).exists():
            methods.append(
                {"id": "sso", "description": "Use single sign-on", "url": reverse("confirm-by-sso")}
            )
        return methods

    def send_password_reset_mail(self, user: User, email: str, context: dict[str, Any]) -> None:
        """allauth's own link would name whichever host the request came to."""
        mail.send_aside(resets.message(user))

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **kwargs: Any
    ) -> None:
        name = message_template.rpartition("/")[2].removesuffix(".txt")
        if text := kwargs.get("message") or _MESSAGES.get(name):
            messages.add_message(request, max(level, messages.SUCCESS), text)


class SecondFactor(DefaultMFAAdapter):
    error_messages = DefaultMFAAdapter.error_messages | {"incorrect_code": "This code is wrong, or was used."}

    def get_totp_label(self, user: User) -> str:
        return user.username

    def encrypt(self, text: str) -> str:
        return vault.seal(text)

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return str(vault.unseal(encrypted_text))
        except vault.CredentialError:
            raise ValidationError(
                "Your second factor was stored under a key that is lost. Ask a manager to remove it."
            ) from None
