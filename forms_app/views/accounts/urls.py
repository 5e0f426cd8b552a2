"""The names with an underscore are those by which allauth finds its pages."""

from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.urls import path, re_path
from django.utils.module_loading import import_string
from django.views.generic import RedirectView

from forms_app.views.accounts import invitations, passwords, profile, signing_in
from forms_app.views.accounts.base import with_guards
from forms_app.views.base import View


def _on_first_use(name: str) -> View:
    """Spare the web process the libraries behind pages that many installations never open."""

    def view(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        loaded: View = import_string(f"{__package__}.{name}")
        return loaded(request, **arguments)

    return view


_sign_in, _sign_out = signing_in.SignIn.as_view(), signing_in.SignOut.as_view()

urlpatterns = [
    path("sign-in", _sign_in, name="sign-in"),
    path("sign-in", _sign_in, name="account_login"),
    path("sign-in/code", _on_first_use("second_factor.ask"), name="mfa_authenticate"),
    path("sign-in/sso", _on_first_use("sso.start"), name="sso"),
    path("sign-in/sso/callback", _on_first_use("sso.callback"), name="sso-callback"),
    path("sign-out", _sign_out, name="sign-out"),
    path("invitations/<token>", invitations.invitation, name="invitation"),
    path("password", with_guards(passwords.Change.as_view()), name="change-password"),
    path("password/reset", with_guards(passwords.Forgotten.as_view()), name="account_reset_password"),
    re_path(
        r"^password/reset/(?P<uidb36>[0-9A-Za-z]{1,12})-(?P<key>[\w-]+)$",
        with_guards(passwords.Reset.as_view()),
        name="account_reset_password_from_key",
    ),
    path("account", profile.account, name="account"),
    path("account", profile.account, name="mfa_index"),
    path("account/email", profile.email, name="change-email"),
    path("account/disconnect", profile.disconnect, name="sso-disconnect"),
    path("account/confirm", signing_in.Confirm.as_view(), name="account_reauthenticate"),
    path("account/confirm/code", _on_first_use("second_factor.confirm"), name="mfa_reauthenticate"),
    path("account/confirm/sso", _on_first_use("sso.confirm"), name="confirm-by-sso"),
    path("account/second-factor", _on_first_use("second_factor.turn_on"), name="mfa_activate_totp"),
    path("account/second-factor/off", _on_first_use("second_factor.turn_off"), name="mfa_deactivate_totp"),
    path("account/recovery-codes", _on_first_use("second_factor.codes"), name="mfa_view_recovery_codes"),
    path("account/recovery-codes/new", _on_first_use("second_factor.new_codes"), name="new-recovery-codes"),
    # These take the place of Django's own, whose sign-in would not ask for the second factor.
    path("admin/login/", _sign_in),
    path("admin/logout/", _sign_out),
    re_path(r"^admin/password_change/(?:done/)?$", RedirectView.as_view(pattern_name="change-password")),
]
