from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView

from fluxo.api import health
from fluxo.api.errors import no_such_route
from fluxo.console import admin  # noqa: F401
from fluxo.console.site import site

urlpatterns = [
    path("", include("triggers.urls")),
    path("", include("runs.urls")),
    path("", include("forms_app.urls")),
    path("healthz", health.ready),
    path("healthz/workers", health.workers),
    path("api/v1/schema", SpectacularAPIView.as_view(authentication_classes=[]), name="api-schema"),
    path("api/<path:rest>", no_such_route),
    path("admin/", site.urls),
]
