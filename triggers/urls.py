from django.urls import include, path

from triggers import metrics

urlpatterns = [
    path("", include("triggers.kinds.webhook.urls")),  # first, since routes are tried in order
    path("", include("triggers.api.urls")),
    path("", include("triggers.contacts.urls")),
    path("", include("triggers.looks.urls")),
    path("", include("triggers.oauth.urls")),
    path("metrics", metrics.view),
]
