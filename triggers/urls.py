from django.urls import include, path

urlpatterns = [
    path("", include("triggers.kinds.webhook.urls")),  # first, since routes are tried in order
    path("", include("triggers.api.urls")),
]
