from fluxo.core.api.base import route
from runs import api

urlpatterns = [
    route("runs", api.RunList),
    route("runs/retry", api.RunsRetry),
    route("runs/<uuid:key>", api.RunDetail),
    route("runs/<uuid:key>/retry", api.RunRetry),
    route("runs/<uuid:key>/cancel", api.RunCancel),
]
