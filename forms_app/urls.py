from django.urls import include, path, re_path

from fluxo.api.base import route
from fluxo.console.site import site
from forms_app import api
from forms_app.views import approvals, console, dashboard, forms, submissions

urlpatterns = [
    path("", dashboard.dashboard, name="dashboard"),
    path("", include("forms_app.views.accounts.urls")),
    re_path(r"^organizations/(?P<org>[^/]+)/forms/(?P<slug>[^/]+)/?$", forms.start_form, name="form"),
    path("submissions", submissions.index, name="submissions"),
    path("submissions/<uuid:key>", submissions.detail, name="submission"),
    path("submissions/<uuid:key>/state", submissions.state, name="submission-state"),
    path("submissions/<uuid:key>/files/<name>", submissions.file),
    path("approvals", approvals.index, name="approvals"),
    path("approvals/<uuid:key>", approvals.detail, name="approval"),
    path("approvals/<uuid:key>/files/<name>", approvals.file),
    route("approvals", api.ApprovalList),
    route("approvals/<uuid:key>", api.ApprovalDetail),
    route("approvals/<uuid:key>/answer", api.ApprovalAnswer),
    path("admin/dashboard/", site.admin_view(console.arrange_dashboard), name="arrange-dashboard"),
]
