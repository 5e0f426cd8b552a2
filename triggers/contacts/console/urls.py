from typing import cast

from django.urls import path

from fluxo.console.site import View, site
from triggers.contacts.console import contacts, dead_letters, imports, listing

app_name = "contacts"
urlpatterns = [
    path(route, site.admin_view(cast(View, view)), name=name)
    for route, view, name in (
        ("contact/", listing.listing, "contacts"),
        ("contact/add/", contacts.add, "add"),
        ("contact/export/", listing.export, "export"),
        ("contact/<int:pk>/", contacts.detail, "contact"),
        ("audience/", contacts.audiences, "audiences"),
        ("import/", imports.listing, "imports"),
        ("import/<uuid:key>/", imports.detail, "import"),
        ("import/<uuid:key>/refused/", imports.refused, "refused"),
        ("deadletter/", dead_letters.listing, "dead-letters"),
        ("deadletter/<uuid:key>/", dead_letters.detail, "dead-letter"),
    )
]
