from django.urls import path, re_path

from triggers.contacts import line, links

urlpatterns = [
    re_path(r"^organizations/(?P<org>[^/]+)/channels/(?P<channel>[^/]+)/line/?$", line.receive),
    path("c/<str:token>", links.follow),
]
