"""The address that integrators call. Checks come in the order 404, 405, 413, 401, 503, 400."""

import base64
import hmac
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from fluxo import expressions, jsontext
from fluxo.core import bodies, db
from fluxo.core.catalog import find_organization
from fluxo.core.middleware import for_machines
from fluxo.core.problems import Problem, Refused
from fluxo.core.work.together import Together
from triggers.models import Cause, Verdict
from triggers.pipeline import Firing, Incoming, Plan, fire, plan_named
from triggers.pipeline.cases import Case


def _fire_all(firings: list[Firing]) -> list[Firing]:
    fire(firings)
    return firings


_together = Together(_fire_all)


def _answer(status: int, problems: list[Problem] | None = None, **body: Any) -> HttpResponse:
    if problems:
        body["errors"] = [problem.as_json() for problem in problems]
    return HttpResponse(jsontext.encode(body), "application/json", status)


@for_machines
def call(request: HttpRequest, org: str, slug: str) -> HttpResponse:
    try:
        organization = find_organization(org)
        plan = plan_named(organization.pk, slug) if organization else None
        if plan is None or plan.kind.name != "webhook":
            return _answer(404, [Problem((), "There is no such organization or webhook.")])
        return _receive(request, plan)
    except db.AWAY:
        return _answer(503, [Problem((), "The database is away. Try again.")])


def _receive(request: HttpRequest, plan: Plan) -> HttpResponse:
    firing = Firing(
        plan, plan.new_trigger_run(Cause.CALL, {"method": request.method}), [], all_or_nothing=True
    )
    if request.method != "POST":
        return _refuse(firing, 405, "This webhook takes POST.")
    if (body := bodies.read_bytes(request)) is None:
        return _refuse(firing, 413, bodies.TOO_LARGE)
    firing.trigger_run.received["body"] = body.decode(errors="replace")
    if plan.settings.auth == "api_key":
        key = plan.credential().fields.value.encode()
        if not any(hmac.compare_digest(offered.encode(), key) for offered in _keys(request)):
            return _refuse(firing, 401, "The API key is missing or wrong.")
    if not plan.trigger.enabled:
        return _refuse(firing, 503, "This webhook is disabled.")
    try:
        firing.events = [_event(request, plan, body)]
    except (Refused, expressions.ExpressionError) as refusal:
        return _refuse(firing, 400, str(refusal))
    decision, key = _together.submit(firing).decisions[0], firing.trigger_run.key
    if decision.failed:
        status = 400 if decision.verdict == Verdict.REJECTED else 500
        return _answer(status, decision.problems or [Problem((), decision.reason)], key=key)
    return _answer(
        200, key=key, duplicate_of=decision.first and decision.first.trigger_run, reason=decision.reason
    )


def _refuse(firing: Firing, status: int, message: str) -> HttpResponse:
    firing.trigger_run.fail(message)
    _together.submit(firing)
    return _answer(
        status, [Problem((), message)], **({"key": firing.trigger_run.key} if status == 400 else {})
    )


def _keys(request: HttpRequest) -> Iterator[str]:
    yield from request.GET.getlist("api_key")
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        yield value.strip()
    elif scheme.lower() == "basic":
        with suppress(ValueError):
            yield base64.b64decode(value).decode().partition(":")[2]


def _event(request: HttpRequest, plan: Plan, body: bytes) -> Incoming:
    if not (request.content_type or "").endswith(("/json", "+json")):
        raise Refused("Send the body as Content-Type: application/json.")
    event = Incoming(bodies.read_json(body), request.headers.get("Idempotency-Key") or None)
    if template := plan.settings.event_id:
        event.id = expressions.parse_template(template).complete_text(Case(plan, event, timezone.now()).scope)
        if event.id is None:
            raise Refused(f"The event id {template} came out empty.")
    return event
