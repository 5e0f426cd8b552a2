"""Signing in and out, and changing one's password. django-axes slows wrong passwords in `authenticate`."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import authenticate, views
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse, reverse_lazy

from fluxo.console.site import site
from forms_app.views.base import frame


class SignInForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {
        "invalid_login": "The username or password is wrong."
    }


class SignIn(views.LoginView):
    """The sign-in page. The console also sends here whoever may not see it."""

    template_name, form_class = "forms_app/sign_in.html", SignInForm

    def get(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        if request.user.is_authenticated:
            return redirect(self.get_success_url())
        return super().get(request, *arguments, **options)

    def get_success_url(self) -> str:
        wanted = super().get_success_url()
        barred = wanted.startswith(reverse("admin:index")) and not site.has_permission(self.request)
        return reverse("dashboard") if barred else wanted


class SignOut(views.LogoutView):
    next_page = "sign-in"


class NewPasswordForm(PasswordChangeForm):
    def __init__(self, request: HttpRequest, **options: Any) -> None:
        super().__init__(**options)
        self.request = request
        self.fields["old_password"].label = "Current password"
        self.fields[
            "new_password1"
        ].help_text = "At least 8 characters, not a common one, and not like your name."
        self.fields["new_password2"].label, self.fields["new_password2"].help_text = "New password again", ""

    def clean_old_password(self) -> str:
        password: str = self.cleaned_data["old_password"]
        if not authenticate(self.request, username=self.user.get_username(), password=password):
            raise ValidationError("This is not your current password.")
        return password


class ChangePassword(views.PasswordChangeView):
    template_name, form_class = "forms_app/password.html", NewPasswordForm
    success_url = reverse_lazy("dashboard")

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"request": self.request}

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(**context) | frame(self.request)

    def form_valid(self, form: PasswordChangeForm) -> HttpResponse:
        messages.success(self.request, "Your password is changed, and you are signed out everywhere else.")
        return super().form_valid(form)
