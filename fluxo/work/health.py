"""Is Fluxo alive? `/healthz` is for load balancers, `/healthz/workers` for monitoring."""

from datetime import timedelta

from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, JsonResponse
from django.utils import timezone

from fluxo.middleware import for_machines
from fluxo.work import periodic, queues
from fluxo.work.models import Heartbeat

TICK = "tick"
DOWN_AFTER = timedelta(seconds=15)


def alive() -> list[Heartbeat]:
    return list(Heartbeat.objects.filter(seen_at__gte=timezone.now() - DOWN_AFTER))


def troubles() -> list[str]:
    """What keeps stored work from being done, in words."""
    beats, found = alive(), []
    if not any(beat.name == TICK for beat in beats):
        found.append("Beat is not running, so nothing fires on a schedule.")
    served = {queue for beat in beats for queue in beat.queues}
    if not served:
        found.append("No worker is running, so runs wait.")
    elif unserved := [queue for queue in queues.ALL if queue not in served]:
        found.append(f"No worker takes {', '.join(unserved)}, so that work waits.")
    return found


def _response(problems: list[str]) -> JsonResponse:
    return JsonResponse({"ok": not problems, "problems": problems}, status=503 if problems else 200)


@for_machines
def ready(request: HttpRequest) -> JsonResponse:
    """Calls can be stored. Workers need not be up for that."""
    try:
        Heartbeat.objects.exists()
    except (DatabaseError, InterfaceError):
        return _response(["The database is away."])
    return _response([])


@for_machines
def workers(request: HttpRequest) -> JsonResponse:
    try:
        return _response(troubles())
    except (DatabaseError, InterfaceError):
        return _response(["The database is away."])


@periodic.prune.add
def forget_gone_workers() -> None:
    Heartbeat.objects.filter(seen_at__lt=timezone.now() - timedelta(days=7)).exclude(name=TICK).delete()
