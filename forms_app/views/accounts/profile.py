"""One's own account: name, email, and the ways to sign in."""

from typing import Any

from allauth.account.decorators import reauthentication_required
from allauth.mfa.models import Authenticator
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from fluxo.console.guards import stale
from fluxo.people import accounts, mail, second_factor
from forms_app.access import Person
from forms_app.views.accounts.base import user_of
from forms_app.views.base import for_people


class NameForm(forms.Form):
    first_name = forms.CharField(max_length=150, widget=forms.TextInput({"autocomplete": "given-name"}))
    last_name = forms.CharField(
        max_length=150, required=False, widget=forms.TextInput({"autocomplete": "family-name"})
    )


class EmailForm(forms.Form):
    email = forms.EmailField(
        max_length=254,
        help_text="Mail about your requests goes here, and links to set a new password.",
        widget=forms.EmailInput({"autocomplete": "email"}),
    )


def _watched(request: HttpRequest, form_class: type[forms.Form], user: User) -> forms.Form:
    shown = {name: getattr(user, name) for name in form_class.base_fields}
    form = form_class(request.POST if request.method == "POST" else None, initial=shown)
    stale.watch_form(request, form)
    return form


@for_people
def account(request: HttpRequest, person: Person) -> HttpResponse:
    with stale.holding(request, user := user_of(request)):
        if (form := _watched(request, NameForm, user)).is_valid():
            with accounts.recording(user, user.username):
                User.objects.filter(pk=user.pk).update(**form.cleaned_data)
            messages.success(request, "Your name is saved.")
            return redirect("account")
    return render(request, "people/account.html", {"form": form, **_ways_in(user)})


def _ways_in(user: User) -> dict[str, Any]:
    codes = Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).first()
    used = codes.data["used_mask"].bit_count() if codes else settings.MFA_RECOVERY_CODE_COUNT
    return {
        "has_mail": mail.is_set_up(),
        "has_second_factor": second_factor.is_on(user),
        "codes_left": settings.MFA_RECOVERY_CODE_COUNT - used,
        "has_sso": bool(settings.FLUXO_OIDC_ISSUER),
        "is_connected": accounts.identities(user).exists(),
    }


@for_people
@reauthentication_required
def email(request: HttpRequest, person: Person) -> HttpResponse:
    with stale.holding(request, user := user_of(request)):
        if not (form := _watched(request, EmailForm, user)).is_valid():
            return render(request, "people/email.html", {"form": form})
        if (earlier := user.email) != form.cleaned_data["email"]:
            with accounts.recording(user, user.username):
                accounts.set_email(user, form.cleaned_data["email"], is_own_word=True)
    if earlier and earlier != user.email:
        mail.send_aside(mail.compose("email_changed", earlier, user=user))
    messages.success(request, "Your email address is saved.")
    return redirect("account")


@for_people
@require_POST
@reauthentication_required
def disconnect(request: HttpRequest, person: Person) -> HttpResponse:
    if person.user.has_usable_password():
        accounts.identities(person.user).delete()
        messages.success(request, "Single sign-on is disconnected.")
    else:
        messages.error(request, "Without a password, single sign-on is your only way in.")
    return redirect("account")
