from fluxo.api.base import route
from runs import console  # noqa: F401
from runs.api import attempts, files, runs
from runs.collections import api as collections
from runs.collections import console as collections_console  # noqa: F401

urlpatterns = [
    route("runs", runs.RunList),
    route("runs/retry", runs.RunsRetry),
    route("runs/<uuid:key>", runs.RunDetail),
    route("runs/<uuid:key>/retry", runs.RunRetry),
    route("runs/<uuid:key>/cancel", runs.RunCancel),
    route("runs/<uuid:key>/attempts", attempts.AttemptList),
    route("runs/<uuid:key>/files", files.FileList),
    route("runs/<uuid:key>/files/<uuid:file>", files.FileContent),
    route("collections", collections.CollectionList),
    route("collections/<str:name>/items", collections.ItemList),
    route("collections/<str:name>/items/<path:item_key>", collections.ItemDetail),
]
