from django.urls import include, path

from triggers import console  # noqa: F401
from triggers.monitoring import metrics
from triggers.recipes import console as recipes  # noqa: F401

urlpatterns = [
    path("", include("triggers.kinds.webhook.urls")),  # first, since routes are tried in order
    path("", include("triggers.api.urls")),
    path("", include("triggers.contacts.urls")),
    path("", include("triggers.oauth.urls")),
    path("metrics", metrics.view),
]
