from django.urls import path

from fluxo.core.api.base import route
from fluxo.core.console.site import site
from triggers.looks import api, views

urlpatterns = [
    route("triggers/<str:slug>/state", api.LookState),
    route("triggers/<str:slug>/reset", api.LookReset),
    path("admin/agents/", site.admin_view(views.agent_list), name="agents"),
    path("admin/looks/<str:slug>/reset/", site.admin_view(views.reset), name="reset-look-state"),
]
