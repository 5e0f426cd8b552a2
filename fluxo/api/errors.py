"""Every refusal has one shape: `errors`, each a `path` and a `message`."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import serializers
from rest_framework.response import Response

from fluxo import db
from fluxo.schema.problems import Conflict, Path, Problem, Refused


class ProblemSerializer(serializers.Serializer[Any]):
    path = serializers.CharField(allow_blank=True)
    message = serializers.CharField()


class RefusalSerializer(serializers.Serializer[Any]):
    errors = ProblemSerializer(many=True)  # type: ignore[assignment]


def _flattened(detail: Any, path: Path) -> Iterator[Problem]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _flattened(inner, path if key in ("detail", "non_field_errors") else (*path, key))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _flattened(inner, path)
    else:
        yield Problem(path, str(detail))


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    from rest_framework.views import exception_handler  # its import reads the settings that name this module

    if isinstance(error, Refused):
        response, problems = Response(status=409 if isinstance(error, Conflict) else 400), error.problems
    elif isinstance(error, db.UNAVAILABLE):
        response, problems = Response(status=503), [Problem((), "The database is unavailable. Try again.")]
    elif (handled := exception_handler(error, context)) is not None:
        response, problems = handled, list(_flattened(handled.data, ()))
    else:
        return None
    response.data = {"errors": [problem.as_json() for problem in problems]}
    return response


@csrf_exempt
def no_such_route(request: HttpRequest, rest: str) -> JsonResponse:
    problem = Problem((), "There is no such route; /api/v1/schema lists them.")
    return JsonResponse({"errors": [problem.as_json()]}, status=404)
