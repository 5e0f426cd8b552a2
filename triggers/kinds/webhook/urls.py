from django.urls import re_path

from triggers.kinds.webhook import views

urlpatterns = [re_path(r"^organizations/(?P<org>[^/]+)/webhooks/(?P<slug>[^/]+)/?$", views.call)]
