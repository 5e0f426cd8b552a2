from django.urls import path

from fluxo.api.base import route
from fluxo.console.site import site
from triggers.polling import api, console

urlpatterns = [
    route("triggers/<str:slug>/state", api.PollState),
    route("triggers/<str:slug>/reset", api.PollReset),
    path("admin/agents/", site.admin_view(console.agent_list), name="agents"),
    path("admin/looks/<str:slug>/reset/", site.admin_view(console.reset), name="reset-poll-state"),
]
