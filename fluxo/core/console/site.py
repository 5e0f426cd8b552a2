from typing import Any

from django.contrib.auth.forms import AuthenticationForm as AnyUserForm
from django.http import HttpRequest
from unfold.forms import AuthenticationForm
from unfold.sites import UnfoldAdminSite

from fluxo.core.access import organizations_of
from fluxo.core.models import Organization, Role

SESSION_KEY = "organization"


class SignInForm(AuthenticationForm):
    def confirm_login_allowed(self, user: Any) -> None:
        """Membership gives rights here, not Django's staff flag."""
        AnyUserForm.confirm_login_allowed(self, user)


def viewable(request: HttpRequest) -> list[Organization]:
    if not hasattr(request, "_viewable"):
        request._viewable = list(organizations_of(request.user, Role.VIEW).order_by("name"))  # type: ignore[attr-defined]
    return request._viewable  # type: ignore[attr-defined]


def current_organization(request: HttpRequest) -> Organization | None:
    """The one whose things the lists show."""
    chosen, own = request.session.get(SESSION_KEY), viewable(request)
    return next((organization for organization in own if organization.pk == chosen), own[0] if own else None)


class Console(UnfoldAdminSite):
    def __init__(self, name: str = "admin") -> None:
        super().__init__(name)
        self.login_form = SignInForm

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and (request.user.is_superuser or bool(viewable(request)))


site = Console()
