"""Console pages that are not a model's list or form."""

from typing import Any

from django.http import HttpRequest
from django.template.response import TemplateResponse

from fluxo.console.site import site


def page(request: HttpRequest, template: str, title: str, **context: Any) -> TemplateResponse:
    """Render a template that extends console/page.html.

    Route the view through `site.admin_view`, and call `require`.
    """
    return TemplateResponse(request, template, {**site.each_context(request), "title": title, **context})
