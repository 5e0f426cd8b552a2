from django.urls import include, path, re_path

from fluxo.api.base import route
from triggers.contacts import line, links
from triggers.contacts.api import channels, contacts, dead_letters, imports

_CHANNEL = "channels/<str:channel>"

urlpatterns = [
    re_path(r"^organizations/(?P<org>[^/]+)/channels/(?P<channel>[^/]+)/line/?$", line.receive),
    path("c/<str:token>", links.follow),
    path("admin/contacts/", include("triggers.contacts.console.urls")),
    route("channels", channels.ChannelList),
    route(_CHANNEL, channels.ChannelDetail),
    route(f"{_CHANNEL}/contacts", contacts.ContactList),
    # An id may hold slashes.
    route(f"{_CHANNEL}/contacts/<path:id>/events", contacts.ContactEvents),
    route(f"{_CHANNEL}/contacts/<path:id>", contacts.ContactDetail),
    route(f"{_CHANNEL}/audiences/<str:audience>", channels.Audience),
    route(f"{_CHANNEL}/audiences/<str:audience>/members/<path:id>", contacts.Member),
    route(f"{_CHANNEL}/campaigns/<str:campaign>", channels.Campaign),
    route(f"{_CHANNEL}/count", contacts.ContactCount),
    route(f"{_CHANNEL}/export", contacts.Export),
    route(f"{_CHANNEL}/imports", imports.ImportList),
    route(f"{_CHANNEL}/imports/<uuid:key>", imports.ImportDetail),
    route(f"{_CHANNEL}/imports/<uuid:key>/start", imports.ImportStart),
    route(f"{_CHANNEL}/imports/<uuid:key>/refused", imports.RefusedRows),
    route("dead-letters", dead_letters.DeadLetterList),
    route("dead-letters/<uuid:key>", dead_letters.DeadLetterDetail),
    route("dead-letters/<uuid:key>/retry", dead_letters.DeadLetterRetry),
]
