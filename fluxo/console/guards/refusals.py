"""Tells the sender of a form why nothing was done, without losing what they typed."""

import re

from django.forms.utils import pretty_name
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import reverse

# Buttons, hidden fields and secrets.
_NOT_REPEATED = re.compile(
    r"^(_|fluxo\.|initial-|credentials\.)|^(action|code|index|post|select_across|shown)$|token|password|secret"
)


def is_from_script(request: HttpRequest) -> bool:
    return request.content_type == "application/json"


def typed_in(request: HttpRequest) -> list[tuple[str, str]]:
    return [
        (pretty_name(name), ", ".join(values))
        for name, values in request.POST.lists()
        if any(values) and not _NOT_REPEATED.search(name)
    ]


def refuse(
    request: HttpRequest, title: str, why: str, *, status: int = 409, show_typed: bool = False
) -> HttpResponse:
    """The editor stays on its page, and shows the reason as it shows any other problem."""
    if is_from_script(request):
        return JsonResponse({"problems": [{"path": [], "message": why, "text": why}]})
    console = reverse("admin:index")
    home = console if request.path.startswith(console) else "/"
    context = {"title": title, "why": why, "typed": show_typed and typed_in(request), "home": home}
    return render(request, "console/refused.html", context, status=status)
