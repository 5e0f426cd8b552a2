"""The members of an organization."""

from collections.abc import Iterable
from typing import Any

from django.contrib import messages
from django.contrib.admin import display, register
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect

from fluxo.console import uses
from fluxo.console.admin import invitations
from fluxo.console.admin.account_help import AccountHelp
from fluxo.console.admin.member_forms import MemberForm, NewMemberForm
from fluxo.console.operations import page_of
from fluxo.console.scoped import ScopedAdmin, Tool, require
from fluxo.console.site import site
from fluxo.core import changes
from fluxo.core.access import may
from fluxo.core.models import Member, Role
from fluxo.core.uses import consequences
from fluxo.people import accounts, members
from fluxo.people.accounts import PERSONAL
from fluxo.people.models import Invitation


@register(Member, site=site)
class MemberAdmin(AccountHelp, ScopedAdmin):
    read_role = write_role = Role.MANAGE
    list_display = ["user", "name", "email", "role_name", "in_groups"]
    search_fields = [f"user__{name}" for name in ("username", *PERSONAL)]
    ordering = ["user__username"]
    tools = [Tool("Open invitations", "admin:people_invitation_changelist", Role.MANAGE)]
    empty_hint = "Add the people who submit forms, approve, watch or manage."
    delete_confirmation_template = delete_selected_confirmation_template = "people/console/remove.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Member]:
        return super().get_queryset(request).select_related("user").prefetch_related("groups")

    def account_of(self, row: Member) -> User:
        return row.user

    def name(self, row: Member) -> str:
        return row.user.get_full_name()

    def email(self, row: Member) -> str:
        return row.user.email

    @display(description="Role", ordering="role")
    def role_name(self, row: Member) -> str:
        return row.role.capitalize()

    @display(description="Groups")
    def in_groups(self, row: Member) -> str:
        return ", ".join(group.slug for group in row.groups.all())

    def get_fields(self, request: HttpRequest, obj: Member | None = None) -> list[str]:
        return [*PERSONAL, *(["warned"] if obj else ["username", "password"]), "role", "groups"]

    def get_form(
        self, request: HttpRequest, obj: Member | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form = super().get_form(
            request, obj, change, **kwargs | {"form": MemberForm if obj else NewMemberForm}
        )
        form.request, form.organization = request, require(request, Role.MANAGE)
        return form

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            _change(obj, form, request.user.get_username())
            return
        obj.organization, obj.user = form.organization, form.user
        if form.cleaned_data["password"] or form.user == request.user:
            _add(request, obj, form)
        else:
            obj.invitation = _invite(request, obj, form)

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> None:
        """The Changes page has the record, and an invitation leaves no member for Django's own log."""

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        if obj.pk is None:
            return HttpResponseRedirect(page_of(obj.invitation))
        response: HttpResponse = super().response_add(request, obj, post_url_continue)
        return response

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        return _unless_stepped_down(request, super().response_change(request, obj))

    def response_delete(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return _unless_stepped_down(request, super().response_delete(request, *args, **kwargs))

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Return what the page that asks first shows: each member's fate, what breaks, and what forbids the removal."""
        leaving = list(objs)
        lost = uses.listed(consequences.of_leaving(require(request, Role.MANAGE), leaving))
        return [*map(_fate, leaving), lost], {}, set(), _obstacles(request, leaving)

    def delete_model(self, request: HttpRequest, obj: Member) -> None:
        self.delete_queryset(request, [obj])

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: Iterable[Member]) -> None:
        if obstacles := _obstacles(request, leaving := list(queryset)):
            raise PermissionDenied(obstacles[0])
        for member in leaving:
            members.remove(member, request.user.get_username())


def _add(request: HttpRequest, member: Member, form: NewMemberForm) -> None:
    if form.user.pk is None:
        accounts.create(form.user)
    members.add(member, form.cleaned_data["groups"], request.user.get_username())
    if not form.user.email:
        messages.warning(request, f"{member} has no email address, so no mail can reach them.")


def _invite(request: HttpRequest, member: Member, form: NewMemberForm) -> Invitation:
    invitation = Invitation(
        organization=member.organization,
        username=form.user.username,
        account_id=form.user.pk,
        role=member.role,
        invited_by=invitations.sender(request),
        **form.personal,
    )
    invitations.issue(request, invitation, list(form.cleaned_data["groups"]))
    return invitation


def _change(member: Member, form: MemberForm, actor: str) -> None:
    user = member.user
    with changes.of_member(member.organization, user.username, actor):
        member.save()
        member.groups.set(form.cleaned_data["groups"])
        if form.is_personal:
            accounts.update(user, **form.personal, is_own_word=False)


def _fate(member: Member) -> str:
    if accounts.is_in_managers_hands(member.user):
        return f"{member} is signed out, and their account is closed."
    return f"{member} loses access to this organization, and keeps their account."


def _obstacles(request: HttpRequest, leaving: list[Member]) -> list[str]:
    organization = require(request, Role.MANAGE)
    is_last = not request.user.is_superuser and members.would_leave_no_manager(organization, leaving)
    return [members.LAST_MANAGER] if is_last else []


def _unless_stepped_down(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """Someone who gave up their own role would be refused the list that comes next."""
    organization = require(request, Role.MANAGE)
    return response if may(request.user, Role.MANAGE, organization.pk) else redirect("dashboard")
