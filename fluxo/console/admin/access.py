"""Who may do what: members, groups, API tokens and, for superusers, accounts."""

from typing import Any

from django import forms
from django.contrib.admin import display, register
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from unfold import forms as unfold_forms
from unfold import widgets
from unfold.admin import ModelAdmin

from fluxo.console import markup
from fluxo.console.editor import DefinitionAdmin
from fluxo.console.operations import Operation
from fluxo.console.scoped import ScopedAdmin, require
from fluxo.console.site import site
from fluxo.core.models import ApiToken, Group, Member, Organization, Role


class MemberForm(forms.ModelForm[Member]):
    organization: Organization
    groups = forms.ModelMultipleChoiceField(
        Group.objects.none(),
        required=False,
        widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget,
        help_text="Forms and approvals name groups.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        groups: Any = self.fields["groups"]
        groups.queryset = Group.objects.filter(organization=self.organization, removed_at=None).order_by(
            "slug"
        )
        groups.initial = self.instance.groups.all() if self.instance.pk else []


class NewMemberForm(MemberForm):
    username = forms.CharField(
        max_length=150, validators=[User.username_validator], widget=widgets.UnfoldAdminTextInputWidget
    )
    password = forms.CharField(
        required=False,
        strip=False,
        widget=widgets.UnfoldAdminPasswordWidget({"autocomplete": "new-password"}),
        help_text="Their first password. Leave it empty for someone who has an account already.",
    )

    def clean(self) -> None:
        super().clean()
        if not (name := self.cleaned_data.get("username")):
            return
        self.user = User.objects.filter(username__iexact=name).first() or User(username=name)
        password = self.cleaned_data.get("password", "")
        if not self.user.pk:
            try:
                validate_password(password, self.user)
            except forms.ValidationError as error:
                self.add_error("password", error)
            self.user.set_password(password)
        elif Member.objects.filter(organization=self.organization, user=self.user).exists():
            self.add_error("username", "They are a member already.")
        elif password:
            self.add_error(
                "username", "This name has an account. Choose another, or give no password to add them."
            )


@register(Member, site=site)
class MemberAdmin(ScopedAdmin):
    read_role = write_role = Role.MANAGE
    list_display = ["user", "role", "in_groups"]
    search_fields = ["user__username"]
    ordering = ["user__username"]
    empty_hint = "Add the people who submit forms, approve, watch or manage."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Member]:
        return super().get_queryset(request).select_related("user").prefetch_related("groups")

    @display(description="Groups")
    def in_groups(self, row: Member) -> str:
        return ", ".join(group.slug for group in row.groups.all())

    def get_fields(self, request: HttpRequest, obj: Member | None = None) -> list[str]:
        return [*([] if obj else ["username", "password"]), "role", "groups"]

    def get_form(
        self, request: HttpRequest, obj: Member | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form = super().get_form(
            request, obj, change, **kwargs | {"form": MemberForm if obj else NewMemberForm}
        )
        form.organization = require(request, Role.MANAGE)
        return form

    def save_model(self, request: HttpRequest, obj: Member, form: Any, change: bool) -> None:
        if not change:
            form.user.save()
            obj.organization, obj.user = form.organization, form.user
        obj.save()
        obj.groups.set(form.cleaned_data["groups"])

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Let a member's group memberships be deleted with it, without a right of their own."""
        return [str(member) for member in objs], {"members": len(objs)}, set(), []


@register(Group, site=site)
class GroupAdmin(DefinitionAdmin):
    list_display = ["name", "member_names"]
    slug_help = (
        "Forms and approvals refer to it by this name. People join it on their own page under Members."
    )
    empty_hint = "Groups say who may submit a form and who approves. Add one, then add members to it."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        return super().get_queryset(request).prefetch_related("members__user")

    @display(description="Members")
    def member_names(self, row: Group) -> str:
        return ", ".join(map(str, row.members.all()))


def _revoke(request: HttpRequest, token: ApiToken) -> None:
    ApiToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now())


@register(ApiToken, site=site)
class ApiTokenAdmin(ScopedAdmin):
    read_role = write_role = Role.MANAGE
    fields = ["name", "role"]
    list_display = ["name", "role", "created", "state"]
    ordering = ["-pk"]
    operations = [
        Operation(
            "revoke", "Revoke", _revoke, "revoked", lambda row: not row.revoked_at, Role.MANAGE, in_bulk=True
        )
    ]
    empty_hint = "Programs call the API with a token. Add one; it is shown once."

    def created(self, row: ApiToken) -> str:
        return markup.moment(row.created_at)

    def state(self, row: ApiToken) -> str:
        return markup.badge("revoked" if row.revoked_at else "active")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.show(request, "console/token.html", self.find(request, object_id))

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.organization = require(request, Role.MANAGE)
        obj.text = obj.issue()

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        """Show the new token at once, since a redirect would mean storing its text somewhere."""
        return self.show(request, "console/token.html", obj, text=obj.text)


@register(User, site=site)
class AccountAdmin(UserAdmin[User], ModelAdmin):
    """An account spans organizations, so only superusers see these."""

    form, add_form = unfold_forms.UserChangeForm, unfold_forms.UserCreationForm
    change_password_form = unfold_forms.AdminPasswordChangeForm
    fieldsets = [
        (
            None,
            {
                "fields": [
                    "username",
                    "password",
                    "first_name",
                    "last_name",
                    "email",
                    "is_active",
                    "is_superuser",
                ]
            },
        )
    ]
    list_display = ["username", "email", "is_active", "is_superuser"]
    list_filter = ["is_active", "is_superuser"]
    filter_horizontal = ()

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Forbid deleting accounts, since the history names them. They can be made inactive instead."""
        return False
