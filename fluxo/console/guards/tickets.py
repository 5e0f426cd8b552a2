"""The hidden field that says which page a form was on."""

from dataclasses import dataclass, field
from uuid import uuid4

from django import template
from django.http import HttpRequest
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html

FIELD = "fluxo.form"
HEADER = "Fluxo-Ticket"

register = template.Library()


@dataclass
class Ticket:
    """A ticket grants nothing, so it is not signed."""

    showing: str = field(default_factory=lambda: uuid4().hex)
    organization: str = ""  # its key
    edition: str = ""

    def __str__(self) -> str:
        return f"{self.showing}:{self.organization}:{self.edition}"


def sent(request: HttpRequest) -> Ticket | None:
    """Return the ticket of a post. A script sends it as a header."""
    if request.method != "POST":
        return None
    parts = (request.headers.get(HEADER) or request.POST.get(FIELD, "")).split(":")
    return Ticket(*parts) if len(parts) == 3 else None


def of_page(request: HttpRequest) -> Ticket:
    """Return what the page that is being made shows. Its forms get their tickets from this."""
    ticket: Ticket = request.__dict__.setdefault("_ticket", Ticket())
    return ticket


@register.simple_tag(takes_context=True)
def form_ticket(context: template.Context) -> str:
    request = getattr(context, "request", None)
    page = of_page(request) if request else Ticket()
    return str(Ticket(organization=page.organization, edition=page.edition))


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> str:
    """Take the place of Django's tag, so that no form is without a ticket, not even one of Django's admin."""
    token = CsrfTokenNode().render(context)
    return format_html('{}<input type="hidden" name="{}" value="{}">', token, FIELD, form_ticket(context))
