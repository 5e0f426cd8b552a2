from django.urls import path

from fluxo.console.site import site
from triggers.oauth import views

urlpatterns = [
    path("admin/oauth/connect/<int:pk>/", site.admin_view(views.connect), name="oauth-connect"),
    path("admin/oauth/callback/", site.admin_view(views.callback), name="oauth-callback"),
]
