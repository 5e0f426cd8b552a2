"""The forms that add and change a member."""

from typing import Any

from django import forms
from django.contrib.auth.forms import UsernameField
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.http import HttpRequest
from django.utils.html import format_html
from unfold import widgets

from fluxo.console import uses
from fluxo.console.admin.account_help import why_not_theirs
from fluxo.core.models import Group, Member, Organization, Role
from fluxo.core.uses import consequences
from fluxo.people import accounts, mail, members
from fluxo.people.accounts import PERSONAL

_NO_MAIL = "No mail server is set up: you get a link to pass on, and no mail will reach them for now."
_LAST_APPROVER = (
    "Nothing is saved yet: they are the last member of a group that approves. {} Save again to go on."
)
_TAKEN = "This name has an account. Choose another, or give no password to invite its owner."


class _Form(forms.ModelForm[Member]):
    request: HttpRequest
    organization: Organization

    first_name = forms.CharField(max_length=150, required=False, widget=widgets.UnfoldAdminTextInputWidget)
    last_name = forms.CharField(max_length=150, required=False, widget=widgets.UnfoldAdminTextInputWidget)
    email = forms.EmailField(max_length=254, required=False, widget=widgets.UnfoldAdminEmailInputWidget)
    groups = forms.ModelMultipleChoiceField(
        Group.objects.none(),
        required=False,
        widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget,
        help_text="Forms and approvals name groups.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        groups: Any = self.fields["groups"]
        own = Group.objects.filter(organization=self.organization, removed_at=None)
        groups.queryset = own.order_by("slug")
        groups.initial = self.instance.groups.all() if self.instance.pk else []

    @property
    def personal(self) -> dict[str, str]:
        return {name: self.cleaned_data.get(name, "") for name in PERSONAL}


class MemberForm(_Form):
    warned = forms.BooleanField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        user = self.instance.user
        if self.is_bound:
            accounts.lock(user)
        self.is_personal = not why_not_theirs(self.request, user)
        for name in PERSONAL:
            self.fields[name].initial, self.fields[name].disabled = getattr(user, name), not self.is_personal

    def clean_role(self) -> str:
        role: str = self.cleaned_data["role"]
        steps_down = self.instance.role == Role.MANAGE != role and not self.request.user.is_superuser
        if steps_down and members.would_leave_no_manager(self.organization, [self.instance]):
            raise forms.ValidationError(members.LAST_MANAGER)
        return role

    def clean_groups(self) -> Any:
        groups = self.cleaned_data["groups"]
        lost = consequences.of_leaving(self.organization, [self.instance], kept=groups)
        if lost and not self.data.get("warned"):
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data["warned"] = "on"
            raise forms.ValidationError(format_html(_LAST_APPROVER, uses.listed(lost)))
        return groups


class NewMemberForm(_Form):
    """Makes an account if it is given a password, and an invitation otherwise."""

    username = UsernameField(
        required=False,
        max_length=150,
        validators=[User.username_validator],
        widget=widgets.UnfoldAdminTextInputWidget,
        help_text="What they sign in with. By default their email address.",
    )
    password = forms.CharField(
        required=False,
        strip=False,
        widget=widgets.UnfoldAdminPasswordWidget({"autocomplete": "new-password"}),
        help_text="Leave it empty to invite them. With a first password, the account is made at once.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["email"].help_text = "The invitation goes here." if mail.is_set_up() else _NO_MAIL

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"] or self.cleaned_data.get("email", "").lower()
        if not name and "email" not in self.errors:
            raise forms.ValidationError("Give a username or an email address.")
        self.fields["username"].run_validators(name)
        return name

    def clean(self) -> None:
        super().clean()
        if not (name := self.cleaned_data.get("username")):
            return
        self.user = accounts.owner_of(name) or User(username=name, **self.personal)
        password = self.cleaned_data.get("password", "")
        if self.user.pk and self.user.memberships.filter(organization=self.organization).exists():
            self.add_error("username", "They are a member already.")
        elif self.user.pk and password:
            self.add_error("username", _TAKEN)
        elif password:
            try:
                validate_password(password, self.user)
            except forms.ValidationError as error:
                self.add_error("password", error)
            self.user.set_password(password)
