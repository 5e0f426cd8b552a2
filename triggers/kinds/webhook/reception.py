"""One call, from its checks to its response. The checks come in the order 404, 405, 413, 401, 503, 400.

Nothing here writes to the database: `intake` does that, for many calls at once.
"""

from collections import Counter
from dataclasses import replace
from typing import IO, Any

from fluxo.core.catalog import find_organization
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.definitions import cache
from fluxo.schema import bodies
from fluxo.web.messages import WITHOUT_BODY, Response
from fluxo.web.receiving import Fault
from triggers.kinds.webhook import handshakes, keys, refusals
from triggers.kinds.webhook.calls import Call, Masking
from triggers.kinds.webhook.reading import Reading, reader_of
from triggers.kinds.webhook.senders import Unproven
from triggers.kinds.webhook.waiting import Wait
from triggers.models import Cause, Verdict
from triggers.pipeline import Firing, Plan, plan_named
from triggers.pipeline.decisions import Decision

# A call shares its thread and its transaction with others only while it is within all of these.
_SHARED_BYTES = 32 * 1024
_SHARED_BYTES_WITH_ITEMS = 4 * 1024
_SHARED_EVENTS = 50


class _Refusal(Exception):
    """The call is turned away before its data is read."""

    def __init__(self, status: int, message: str, detail: str = "", **headers: str) -> None:
        self.status, self.message, self.detail, self.headers = status, message, detail, headers


class Reception:
    """`find`, `check` and `conclude` are its stages. Any of them may end it, by setting `response`."""

    plan: Plan

    def __init__(
        self, org: str, slug: str, call: Call, body: IO[bytes], size: int, fault: Fault | None
    ) -> None:
        self._org, self._slug, self.call = org, slug, call
        self._body, self._size, self._fault = body, size, fault
        self._verified = False
        self._refusal: _Refusal | None = None
        self._reading: Reading | None = None
        self._cors: dict[str, str] = {}
        self.firing: Firing | None = None  # what is to be stored
        self.response: Response | None = None
        self.wait: Wait | None = None  # for the run's response, which would replace that one

    @property
    def is_large(self) -> bool:
        if self.firing:
            return len(self.firing.events) > _SHARED_EVENTS or self.firing.is_large
        most = _SHARED_BYTES_WITH_ITEMS if self.plan.spec.items else _SHARED_BYTES
        return self._size + len(self.call.query) > most or self.call.is_compressed

    @property
    def is_refused(self) -> bool:
        return self._refusal is not None

    @property
    def is_rejected(self) -> bool:
        """Say whether its data was read and does not fit."""
        return bool(self._reading and self.response and self.response.status == 400)

    def end(self, response: Response) -> None:
        if self._cors:
            response.headers = {
                name.lower(): value for name, value in (response.headers | self._cors).items()
            }
        self.response = response

    def find(self) -> None:
        organization = find_organization(self._org)
        plan = plan_named(organization.pk, self._slug) if organization else None
        if plan is None or plan.kind.name != "webhook":
            return self.end(Response.error(404, "There is no such organization or webhook."))
        self.plan, self._cors = plan, handshakes.cors_headers(plan.settings, self.call)
        return None

    def check(self) -> None:
        if self.firing:
            return
        try:
            if response := self._admit():
                self.end(response)
            else:
                self._read()
        except _Refusal as refusal:
            self._refusal = refusal.with_traceback(None)

    def record_refusal(self) -> None:
        """Make the firing that keeps a refused call."""
        assert self._refusal
        self.firing = self.firing or self._firing(_masking(self.plan).excerpt(self.call), replayable=False)
        refusal = self._refusal
        self.firing.trigger_run.fail(
            f"Refused with {refusal.status}. {refusal.message} {refusal.detail}".strip()
        )

    def conclude(self) -> None:
        """Make the response, once the firing, if there is one, has been stored."""
        if refusal := self._refusal:
            key = {"key": self.firing and self.firing.trigger_run.key} if refusal.status in (400, 500) else {}
            response = Response.error(refusal.status, refusal.message, **key)
            return self.end(replace(response, headers=refusal.headers))
        assert self.firing and self._reading
        return self.end(_outcome(self.firing, self._reading))

    def _admit(self) -> Response | None:
        """Return the response to a handshake. Raises `_Refusal`."""
        plan, call = self.plan, self.call
        try:
            if response := handshakes.response_to(plan, call):
                return response
            if call.method not in plan.settings.methods:
                methods = plan.settings.methods
                raise _Refusal(405, f"This webhook takes {' or '.join(methods)}.", Allow=", ".join(methods))
            if self._fault:
                raise _Refusal(self._fault.status, self._fault.message)
            call.body = self._body.read()
            return self._authenticate()
        except CredentialError as error:
            raise _Refusal(500, "The webhook's credential cannot be used.", str(error)) from None
        except Unproven as error:
            # Some clients send a password only when asked.
            asking = {"WWW-Authenticate": 'Basic realm="Fluxo", charset="UTF-8"'}
            raise _Refusal(401, str(error), **(asking if plan.settings.auth == "api_key" else {})) from None

    def _authenticate(self) -> Response | None:
        if self.plan.settings.auth != "none":
            if (sender := reader_of(self.plan).sender).is_unsigned_check(self.call):
                return Response(200)
            sender.verify(self.call, keys.accepted(self.plan.credential()))
            self._verified = True
        return None

    def _read(self) -> None:
        reader = reader_of(self.plan)
        try:
            masked = _masking(self.plan)(reader.decompressed(self.call))
        except bodies.TooLarge as error:
            raise _Refusal(413, str(error)) from None
        firing = self.firing = self._firing(masked.record(), replayable=True)
        if not self.plan.trigger.enabled:
            raise _Refusal(503, "This webhook is disabled.")
        reading = self._reading = reader.read(masked, self._signature())
        firing.events = reading.events
        if refusals.are_at_limit(self.plan.trigger.pk) and (problems := reader.foreseen(reading)):
            self.end(Response.json(400, problems, key=None))
        elif not self.is_large:
            firing.prepare()

    def _signature(self) -> dict[str, Any]:
        return {"scheme": self.plan.settings.auth, "verified": self._verified}

    def _firing(self, record: dict[str, Any], *, replayable: bool) -> Firing:
        record |= {"signature": self._signature(), "replayable": replayable}
        return Firing(self.plan, self.plan.new_trigger_run(Cause.CALL, record), [], all_or_nothing=True)


def _masking(plan: Plan) -> Masking:
    def load() -> Masking:
        try:
            secrets = plan.credential().secrets if plan.spec.credential else frozenset()
        except CredentialError:
            secrets = frozenset()
        return Masking(map(str.strip, secrets), reader_of(plan).sender.header.lower().replace("_", "-"))

    return cache.cached((Masking, plan), load)


def _outcome(firing: Firing, reading: Reading) -> Response:
    decisions, key = firing.decisions, firing.trigger_run.key
    if not any(decision.failed for decision in decisions):
        if (reply := firing.plan.settings.reply) and not reading.response:
            body = b"" if reply.status in WITHOUT_BODY else reply.body.encode()
            return Response(reply.status, body, reply.content_type, dict(handshakes.SANDBOX))
        first = decisions[0].first if all(decision.first for decision in decisions) else None
        earlier = first and first.trigger_run
        return Response.json(
            200, key=key, duplicate_of=earlier, reason=_reason(decisions), **reading.response
        )
    reader = reader_of(firing.plan)
    if problems := reading.problems or reader.problems(decisions, Verdict.REJECTED):
        return Response.json(400, problems, key=key)
    return Response.json(500, reader.problems(decisions, Verdict.ERROR, Verdict.INACTIVE), key=key)


def _reason(decisions: list[Decision]) -> str:
    if len(decisions) == 1:
        return decisions[0].reason
    counts = Counter(decision.verdict.value for decision in decisions)
    return f"{len(decisions):,} events: {', '.join(f'{count:,} {verdict}' for verdict, count in counts.items())}."
