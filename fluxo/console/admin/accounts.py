"""An account spans organizations, so only superusers see these pages."""

from typing import Any

from django import forms
from django.contrib.admin import display, register
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from unfold import forms as unfold_forms

from fluxo.console.admin.account_help import AccountHelp
from fluxo.console.guards.stale import WatchedAdmin
from fluxo.console.site import site
from fluxo.people import accounts
from fluxo.people.accounts import PERSONAL

# Django's pages take their words from the model.
User._meta.verbose_name, User._meta.verbose_name_plural = "account", "accounts"
_RIGHTS = ("is_active", "is_superuser")


def _superusers() -> QuerySet[User]:
    return User.objects.filter(is_active=True, is_superuser=True)


class AccountForm(unfold_forms.UserChangeForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        del self.fields["password"]  # Django would show parts of its hash
        self.fields["username"].help_text = "What they sign in with."
        self.fields["is_active"].help_text = "An account that is not active cannot sign in."
        self.fields["is_superuser"].label = "Superuser"
        self.fields["is_superuser"].help_text = (
            "Has every right in every organization. If a manager chose this account's password or email "
            "address, have its owner change them first."
        )

    def clean(self) -> None:
        super().clean()
        stays_one = all(map(self.cleaned_data.get, _RIGHTS))
        if not stays_one and not _superusers().exclude(pk=self.instance.pk).exists():
            raise forms.ValidationError("This is the last superuser. Make someone else one first.")


class NewAccountForm(unfold_forms.UserCreationForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].help_text = "What they sign in with."
        self.fields["password1"].help_text = accounts.PASSWORD_HELP
        self.fields["password2"].label, self.fields["password2"].help_text = "Password again", ""


@register(User, site=site)
class AccountAdmin(AccountHelp, UserAdmin[User], WatchedAdmin):  # type: ignore[misc]
    form, add_form = AccountForm, NewAccountForm
    change_password_form = unfold_forms.AdminPasswordChangeForm
    add_form_template = None
    fieldsets = [(None, {"fields": ["username", *PERSONAL, *_RIGHTS]})]
    add_fieldsets = [(None, {"fields": ["username", *PERSONAL, "password1", "password2"]})]
    list_display = ["username", "name", "email", "organizations", "is_active", "is_superuser"]
    list_filter = ["is_active", "is_superuser"]
    list_fullwidth = True
    filter_horizontal = ()

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("memberships__organization")

    def account_of(self, row: User) -> User:
        return row

    def name(self, row: User) -> str:
        return row.get_full_name()

    @display(description="Member of")
    def organizations(self, row: User) -> str:
        return ", ".join(member.organization.name for member in row.memberships.all())

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with transaction.atomic():
            if request.method == "POST":  # so that two superusers cannot both step down at once
                list(_superusers().select_for_update(no_key=True).order_by("pk"))
            return super().changeform_view(request, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        if not change:
            obj.save()
            return
        with accounts.recording(obj, request.user.get_username()):
            obj.save()
            if "email" in form.changed_data:
                accounts.set_email(obj, obj.email, is_own_word=False)
        if "is_active" in form.changed_data:
            summary = "account activated" if obj.is_active else "account deactivated"
            accounts.note(obj, request.user.get_username(), summary)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Forbid deleting accounts, since the history names them. They can be made inactive instead."""
        return False
