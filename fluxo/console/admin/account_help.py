"""What managers and superusers can do for someone who cannot get into their account."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern, path, reverse
from django.views.decorators.http import require_POST
from unfold.admin import ModelAdmin

from fluxo.console.operations import page_of
from fluxo.console.pages import page
from fluxo.people import accounts, locks, mail, resets, second_factor
from fluxo.schema.problems import Refused


def why_not_theirs(request: HttpRequest, user: User) -> str:
    """Say why a manager of the account's organization has no say in the account, if so."""
    if user == request.user:
        return "This is your own account. Change it under Account."
    if request.user.is_superuser or accounts.is_in_managers_hands(user):
        return ""
    return "This account reaches beyond your organization, so only its owner and a superuser can change it."


def _make_link(request: HttpRequest, user: User) -> HttpResponse:
    accounts.note(user, request.user.get_username(), "reset link made")
    return page(request, "people/console/reset_link.html", str(user), account=user, link=resets.link(user))


def _mail_link(request: HttpRequest, user: User) -> None:
    message = resets.message(user)

    def send() -> None:
        try:
            mail.send(message)
        except Refused as refusal:
            messages.error(request, f"{refusal} Make a link, and pass it on yourself.")
        else:
            accounts.note(user, request.user.get_username(), "reset link mailed")
            messages.success(request, f"A link was mailed to {user.email}.")

    if user.email:
        transaction.on_commit(send)
    else:
        messages.error(request, f"{user} has no email address.")


def _lift_lock(request: HttpRequest, user: User) -> None:
    locks.lift(request, user)
    accounts.note(user, request.user.get_username(), "lock lifted")
    messages.success(request, f"{user} can try again at once.")


def _remove_second_factor(request: HttpRequest, user: User) -> None:
    if second_factor.is_on(user):
        second_factor.remove(user)
        accounts.note(user, request.user.get_username(), "second factor removed")
    messages.success(request, f"{user} can now sign in without a code.")


_HELP = {
    "reset-link": _make_link,
    "reset-mail": _mail_link,
    "unlock": _lift_lock,
    "remove-second-factor": _remove_second_factor,
}


class AccountHelp(ModelAdmin):
    """Adds a box about the account below a row's form."""

    change_form_outer_after_template = "people/console/account.html"

    def account_of(self, row: Any) -> User:
        raise NotImplementedError

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self._help))
        return [path("<int:key>/account/<name>/", view, name=self._route), *super().get_urls()]

    @property
    def _route(self) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_help"

    def _help(self, request: HttpRequest, key: int, name: str) -> HttpResponse:
        if name not in _HELP or (row := self.get_object(request, str(key))) is None:
            raise Http404
        if not self.has_change_permission(request, row):
            raise PermissionDenied
        with transaction.atomic():
            accounts.lock(user := self.account_of(row))
            if reason := why_not_theirs(request, user):
                raise PermissionDenied(reason)
            return _HELP[name](request, user) or HttpResponseRedirect(page_of(row))

    def render_change_form(
        self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if row := kwargs.get("obj"):
            user = User.objects.get(pk=self.account_of(row).pk)  # as stored, not as a refused form left it
            urls = {name: reverse(f"admin:{self._route}", args=[row.pk, name]) for name in _HELP}
            context["account"] = {
                "user": user,
                "why_not": why_not_theirs(request, user),
                "is_locked": locks.is_locked(user),
                "has_second_factor": second_factor.is_on(user),
                "has_sso": accounts.identities(user).exists(),
                "has_mail": mail.is_set_up(),
                "urls": {name.replace("-", "_"): url for name, url in urls.items()},
            }
        response: HttpResponse = super().render_change_form(request, context, *args, **kwargs)
        return response
