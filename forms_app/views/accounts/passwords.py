"""Changing one's password, and setting a new one by a link."""

from typing import Any

from allauth.account import forms as allauth_forms
from allauth.account import views as allauth_views
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import authenticate, views
from django.contrib.auth.forms import PasswordChangeForm
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import reverse_lazy

from fluxo.people import accounts, mail
from forms_app.views.accounts.base import Plain
from forms_app.views.base import notice

_NO_MAIL = (
    "No mail server is set up, so Fluxo cannot send you a link. "
    "Ask a manager of your organization for one, or the administrator if you are in several."
)
_LINK_SENT = "If an account with a password has this address, a link is on its way. It works for a day."


class NewPasswordForm(PasswordChangeForm):
    def __init__(self, request: HttpRequest, **options: Any) -> None:
        super().__init__(**options)
        self.request = request
        self.fields["old_password"].label = "Current password"
        self.fields["new_password1"].help_text = accounts.PASSWORD_HELP
        self.fields["new_password2"].label, self.fields["new_password2"].help_text = "New password again", ""

    def clean_old_password(self) -> str:
        password: str = self.cleaned_data["old_password"]
        if not authenticate(self.request, username=self.user.get_username(), password=password):
            raise ValidationError("This is not your current password.")
        return password


class Change(views.PasswordChangeView):
    template_name, form_class = "people/password.html", NewPasswordForm
    success_url = reverse_lazy("dashboard")

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"request": self.request}

    def form_valid(self, form: PasswordChangeForm) -> HttpResponse:
        messages.success(self.request, "Your password is changed, and you are signed out everywhere else.")
        return super().form_valid(form)


class ForgottenForm(Plain, allauth_forms.ResetPasswordForm):
    def clean_email(self) -> str:
        """Whoever has only single sign-on gets no password, with which they would outlast it."""
        email: str = self.cleaned_data["email"]
        found = accounts.with_email(email)
        self.users = [user for user in found if user.has_usable_password() or not settings.FLUXO_OIDC_ISSUER]
        return email


class Forgotten(allauth_views.PasswordResetView):
    template_name, form_class = "people/forgotten.html", ForgottenForm
    success_url = reverse_lazy("sign-in")

    def dispatch(self, request: HttpRequest, *arguments: Any, **options: Any) -> Any:
        if not mail.is_set_up():
            return notice(request, 200, "Forgot your password?", _NO_MAIL)
        return super().dispatch(request, *arguments, **options)

    def get_success_url(self) -> str:
        messages.success(self.request, _LINK_SENT)
        return str(super().get_success_url())


class ResetForm(Plain, allauth_forms.ResetPasswordKeyForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        first, again = self.fields["password1"], self.fields["password2"]
        first.label, first.help_text, again.label = (
            "New password",
            accounts.PASSWORD_HELP,
            "New password again",
        )


class Reset(allauth_views.PasswordResetFromKeyView):
    """It signs nobody in, so a link does not get past the second factor."""

    template_name, form_class = "people/reset.html", ResetForm
    success_url = reverse_lazy("sign-in")
