"""The URL that integrators call. Checks come in the order 404, 405, 413, 401, 503, 400."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse

from fluxo import db, jsontext
from fluxo.core.catalog import find_organization
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.definitions import cache
from fluxo.db.group_commit import GroupCommit
from fluxo.middleware import for_machines
from fluxo.schema import bodies
from fluxo.schema.problems import Problem, Refused
from fluxo.schema.types import MAX_ERRORS
from triggers.kinds.webhook import keys, refusals
from triggers.kinds.webhook.calls import KEPT_OF_STRANGERS, Call, Masking
from triggers.kinds.webhook.reading import Reading, reader_of
from triggers.kinds.webhook.senders import Unproven
from triggers.models import Cause, Verdict
from triggers.pipeline import Firing, Plan, fire, plan_named
from triggers.pipeline.decisions import Decision


def _fire_all(firings: list[Firing]) -> list[Firing]:
    fire(firings)
    return firings


_group_commit = GroupCommit(_fire_all)


def _respond(status: int, problems: Sequence[Problem] = (), **body: Any) -> HttpResponse:
    if problems:
        body["errors"] = [problem.as_json() for problem in problems[:MAX_ERRORS]]
    return HttpResponse(jsontext.encode(body), "application/json", status)


@for_machines
def call(request: HttpRequest, org: str, slug: str) -> HttpResponse:
    try:
        organization = find_organization(org)
        plan = plan_named(organization.pk, slug) if organization else None
        if plan is None or plan.kind.name != "webhook":
            return _respond(404, [Problem((), "There is no such organization or webhook.")])
        return _Reception(plan, Call.of(request)).response(request)
    except db.UNAVAILABLE:
        return _respond(503, [Problem((), "The database is away. Try again.")])


def _masking(plan: Plan) -> Masking:
    try:
        secrets = plan.credential().secrets if plan.spec.credential else frozenset()
    except CredentialError:
        secrets = frozenset()
    return Masking(map(str.strip, secrets), reader_of(plan).sender.header.lower().replace("_", "-"))


class _Reception:
    def __init__(self, plan: Plan, call: Call) -> None:
        self.plan, self.call, self.reader = plan, call, reader_of(plan)
        self.mask = cache.cached((Masking, plan), lambda: _masking(plan))
        self.signature = {"scheme": plan.settings.auth, "verified": False}

    def response(self, request: HttpRequest) -> HttpResponse:
        if refusal := self._admit(request):
            return refusal
        masked = self.mask(self.call)
        firing = self._firing(masked.record(), replayable=True)
        if not self.plan.trigger.enabled:
            return self._refuse(503, "This webhook is disabled.", firing)
        reading = self.reader.read(masked, self.signature)
        firing.events = reading.events
        if refusals.are_at_limit(self.plan.trigger.pk) and (problems := self.reader.foreseen(reading)):
            refusals.count(self.plan.trigger.pk)
            return _respond(400, problems, key=None)
        if firing.prepare().is_large:
            fire([firing])
            return self._outcome(firing, reading)
        return self._outcome(_group_commit.submit(firing), reading)

    def _admit(self, request: HttpRequest) -> HttpResponse | None:
        settings = self.plan.settings
        if self.call.method not in settings.methods:
            response = self._refuse(405, f"This webhook takes {' or '.join(settings.methods)}.")
            response["Allow"] = ", ".join(settings.methods)
            return response
        try:
            if (body := bodies.read_bytes(request)) is None:
                return self._refuse(413, bodies.TOO_LARGE)
        except Refused as refusal:
            return self._refuse(400, str(refusal))
        self.call.body = body
        return None if settings.auth == "none" else self._authenticate()

    def _authenticate(self) -> HttpResponse | None:
        try:
            self.reader.sender.verify(self.call, keys.accepted(self.plan.credential()))
        except CredentialError as error:
            return self._refuse(500, "The webhook's credential cannot be used.", detail=str(error))
        except Unproven as error:
            response = self._refuse(401, str(error))
            if self.plan.settings.auth == "api_key":  # some clients send a password only when asked
                response["WWW-Authenticate"] = 'Basic realm="Fluxo", charset="UTF-8"'
            return response
        self.signature["verified"] = True
        return None

    def _firing(self, record: dict[str, Any], *, replayable: bool) -> Firing:
        record |= {"signature": self.signature, "replayable": replayable}
        return Firing(self.plan, self.plan.new_trigger_run(Cause.CALL, record), [], all_or_nothing=True)

    def _refuse(
        self, status: int, message: str, firing: Firing | None = None, detail: str = ""
    ) -> HttpResponse:
        key: UUID | None = None
        if refusals.count(self.plan.trigger.pk):
            firing = firing or self._firing(self.mask(self.call).record(KEPT_OF_STRANGERS), replayable=False)
            firing.trigger_run.fail(f"Refused with {status}. {message} {detail}".strip())
            key = _group_commit.submit(firing).trigger_run.key
        return _respond(status, [Problem((), message)], **({"key": key} if status in (400, 500) else {}))

    def _outcome(self, firing: Firing, reading: Reading) -> HttpResponse:
        decisions, key = firing.decisions, firing.trigger_run.key
        if not any(decision.failed for decision in decisions):
            first = decisions[0].first if all(decision.first for decision in decisions) else None
            earlier = first and first.trigger_run
            return _respond(200, key=key, duplicate_of=earlier, reason=_reason(decisions), **reading.response)
        if problems := reading.problems or self.reader.problems(decisions, Verdict.REJECTED):
            refusals.count(self.plan.trigger.pk)
            return _respond(400, problems, key=key)
        return _respond(500, self.reader.problems(decisions, Verdict.ERROR, Verdict.INACTIVE), key=key)


def _reason(decisions: list[Decision]) -> str:
    if len(decisions) == 1:
        return decisions[0].reason
    counts = Counter(decision.verdict.value for decision in decisions)
    return f"{len(decisions):,} events: {', '.join(f'{count:,} {verdict}' for verdict, count in counts.items())}."
