"""Accepting an invitation, with a new account or with one's own."""

from typing import Any

from allauth.account.decorators import reauthentication_required
from allauth.account.utils import perform_login
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from fluxo.people import accounts, invitations
from fluxo.people.models import Invitation
from fluxo.schema.problems import Refused
from forms_app.views.accounts.base import user_of, with_guards
from forms_app.views.accounts.profile import EmailForm, NameForm
from forms_app.views.base import notice


def _password_field(label: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, help_text=help_text, strip=False, widget=widget)


class JoinForm(EmailForm, NameForm):
    password = _password_field("New password", accounts.PASSWORD_HELP)
    password_again = _password_field("New password again")

    def __init__(self, request: HttpRequest, user: User) -> None:
        shown = {name: getattr(user, name) for name in accounts.PERSONAL}
        super().__init__(request.POST if request.method == "POST" else None, initial=shown)
        self.user = user
        if user.pk and not accounts.is_in_managers_hands(user):
            self.fields = {}
        elif user.pk and not user.has_usable_password():
            del self.fields["password"], self.fields["password_again"]

    def clean_password(self) -> str:
        password: str = self.cleaned_data["password"]
        validate_password(password, self.user)
        if self.user.pk and self.user.check_password(password):
            raise forms.ValidationError("This is your current password. Choose another.")
        return password

    def clean_password_again(self) -> str:
        again: str = self.cleaned_data["password_again"]
        if again != self.cleaned_data.get("password", again):
            raise forms.ValidationError("The two passwords differ.")
        return again

    @transaction.atomic
    def accept(self, invitation: Invitation) -> None:
        if self.user.pk:
            accounts.lock(self.user)
        else:
            self.user.set_unusable_password()
        invitations.accept(invitation, self.user)
        if self.fields:
            personal = {name: self.cleaned_data[name] for name in accounts.PERSONAL}
            with accounts.recording(self.user, self.user.username):
                accounts.update(self.user, **personal, is_own_word=True)
        if password := self.cleaned_data.get("password"):
            accounts.take_from_managers(self.user, password)


@with_guards
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    if not (found := invitations.by_token(token)):
        return _gone(request, invitations.GONE)
    try:
        return _as_oneself(request, found) if request.user.is_authenticated else _as_newcomer(request, found)
    except Refused as refusal:
        return _gone(request, str(refusal))


def _gone(request: HttpRequest, why: str) -> HttpResponse:
    return notice(request, 404, "This invitation no longer works", f"{why} Ask a manager for a new one.")


def _show(request: HttpRequest, invitation: Invitation, **context: Any) -> HttpResponse:
    context |= {"invitation": invitation, "next": request.path, "has_sso": bool(settings.FLUXO_OIDC_ISSUER)}
    return render(request, "people/invitation.html", context)


def _as_newcomer(request: HttpRequest, invitation: Invitation) -> HttpResponse:
    if not invitations.makes_account(invitation):
        return _show(request, invitation)
    user = User(**{name: getattr(invitation, name) for name in ("username", *accounts.PERSONAL)})
    if not (form := JoinForm(request, user)).is_valid():
        return _show(request, invitation, form=form)
    form.accept(invitation)
    messages.success(request, f"Welcome to {invitation.organization}. Your username is {user.username}.")
    response: HttpResponse = perform_login(request, user, redirect_url=reverse("dashboard"))
    return response


def _as_oneself(request: HttpRequest, invitation: Invitation) -> HttpResponse:
    user = user_of(request)
    if user.memberships.filter(organization=invitation.organization).exists():
        return _show(request, invitation, obstacle="You are a member already.")
    if invitation.account_id not in (None, user.pk):
        return _show(request, invitation, obstacle=f"This invitation is for {invitation.username}.")
    response: HttpResponse = _join(request, invitation, user)
    return response


@reauthentication_required
def _join(request: HttpRequest, invitation: Invitation, user: User) -> HttpResponse:
    if not (form := JoinForm(request, user)).is_valid():
        return _show(request, invitation, form=form)
    form.accept(invitation)
    update_session_auth_hash(request, user)
    messages.success(request, f"You have joined {invitation.organization}.")
    return redirect("dashboard")
