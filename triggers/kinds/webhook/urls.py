import re

from django.urls import path, re_path

from fluxo.api.base import route
from fluxo.console.site import site
from fluxo.web import routing
from triggers.kinds.webhook import console, openapi, panel, views  # noqa: F401

_WEBHOOK = r"^organizations/(?P<org>[^/]+)/webhooks/(?P<slug>[^/]+)/?$"
routing.routes[re.compile(_WEBHOOK)] = views.on_loop

urlpatterns = [
    re_path(_WEBHOOK, views.call),
    route("webhooks/schema", openapi.WebhooksSchema),
    path("admin/webhooks/openapi.json", site.admin_view(console.openapi_document), name="webhooks-openapi"),
    path("admin/webhooks/<slug:slug>/new-key/", site.admin_view(console.new_key), name="webhook-new-key"),
    path("admin/types/from-example/", site.admin_view(console.type_from_example), name="type-from-example"),
]
