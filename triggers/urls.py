from django.urls import include, path

urlpatterns = [
    path("", include("triggers.kinds.webhook.urls")),  # first, since routes are tried in order
    path("", include("triggers.api.urls")),
    path("", include("triggers.contacts.urls")),
    path("", include("triggers.looks.urls")),
    path("", include("triggers.oauth.urls")),
]
