"""`/healthz` is for load balancers, and `/healthz/workers` for monitoring."""

from collections.abc import Callable

from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, JsonResponse

from fluxo.middleware import for_machines
from fluxo.work import health
from fluxo.work.models import Heartbeat


def _response(find_problems: Callable[[], list[str]]) -> JsonResponse:
    try:
        problems = find_problems()
    except (DatabaseError, InterfaceError):
        problems = ["The database is unavailable."]
    return JsonResponse({"ok": not problems, "problems": problems}, status=503 if problems else 200)


def _read_anything() -> list[str]:
    Heartbeat.objects.exists()
    return []


@for_machines
def ready(request: HttpRequest) -> JsonResponse:
    """Calls can be stored. Workers need not be up for that."""
    return _response(_read_anything)


@for_machines
def workers(request: HttpRequest) -> JsonResponse:
    return _response(health.problems)
