"""The console's sidebar."""

from typing import Any

from django.http import HttpRequest

from fluxo.console.scoped import has_role
from fluxo.core.models import Role

# By heading: title, icon, and path below /admin/.
_PAGES = {
    "": [("Overview", "monitoring", ""), ("Explain", "help", "explain/")],
    "Build": [
        ("Triggers", "bolt", "triggers/trigger/"),
        ("Workflows", "account_tree", "runs/workflow/"),
        ("Recipes", "menu_book", "recipes/"),
        ("Types", "data_object", "core/datatype/"),
        ("Collections", "database", "collections/collection/"),
        ("Credentials", "key", "core/credential/"),
        ("Environments", "layers", "core/environment/"),
    ],
    "History": [
        ("Trigger runs", "input", "triggers/triggerrun/"),
        ("Events", "rule", "triggers/event/"),
        ("Runs", "play_circle", "runs/run/"),
        ("Held runs", "hourglass_top", "triggers/hold/"),
        ("Alarms", "notifications", "triggers/alarm/"),
        ("Changes", "history", "core/change/"),
    ],
    "Customers": [
        ("Channels", "storefront", "contacts/channel/"),
        ("Contacts", "contacts", "contacts/contact/"),
        ("Audiences", "diversity_3", "contacts/audience/"),
        ("Imports", "upload", "contacts/import/"),
        ("Dead letters", "report", "contacts/deadletter/"),
    ],
    "Organization": [
        ("Dashboard forms", "dashboard", "dashboard/"),
        ("Agents", "dns", "agents/"),
        ("Members", "person", "core/member/"),
        ("Groups", "group", "core/group/"),
        ("API tokens", "token", "core/apitoken/"),
        ("Settings", "settings", "core/organization/"),
        ("Accounts", "manage_accounts", "auth/user/"),
    ],
}
_FOR_MANAGERS = {"Dashboard forms", "Members", "API tokens"}


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    def may_see(title: str) -> bool:
        if title == "Accounts":
            return bool(request.user.is_superuser)
        return has_role(request, Role.MANAGE if title in _FOR_MANAGERS else Role.VIEW)

    def entry(title: str, icon: str, path: str) -> dict[str, Any]:
        link = f"/admin/{path}"
        is_open = request.path.startswith(link) if path else request.path == link
        return {"title": title, "icon": icon, "link": link, "active": is_open}

    return [
        {"title": heading, "items": [entry(*page) for page in pages if may_see(page[0])]}
        for heading, pages in _PAGES.items()
    ]
