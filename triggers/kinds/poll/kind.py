from collections.abc import Iterator
from datetime import datetime
from operator import itemgetter
from typing import Any

from fluxo import expressions, jsontext
from fluxo.core.credentials import sending
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.uses.builtin import variables_read
from fluxo.core.uses.mentions import rewritten
from fluxo.core.uses.reading import Reading
from fluxo.expressions.scope import member
from fluxo.outbound import OutboundError
from fluxo.outbound.http import parse_url
from fluxo.schema import specs
from fluxo.schema.problems import Problem
from runs.workflows import checks
from triggers.kinds.poll.items import Reader
from triggers.kinds.poll.paging import first_request
from triggers.kinds.poll.settings import ROOTS, Settings
from triggers.kinds.poll.source import ApiSource, credentials_of, scope_of
from triggers.pipeline import Plan
from triggers.polling.kind import PollingKind
from triggers.polling.source import Found, PollFailed
from triggers.polling.store import Store

# A change to any of these makes known items look new, so the trigger primes anew instead.
_NAMING_THE_SOURCE = ("url", "query", "json", "list", "id", "version")


class PollKind(PollingKind):
    name, label, Settings, Source = "poll", "JSON API", Settings, ApiSource
    description = "Starts a workflow for each new or changed item of any JSON API."
    versions_ids = True

    @property
    def credential_types(self) -> tuple[str, ...]:  # type: ignore[override]
        return sending.http_types()

    def needs_credential(self, settings: Any) -> bool:
        return False

    def watches(self, plan: Plan) -> str:
        """Name the source by the templates as they are written, since a value such as now() changes by itself."""
        written = plan.settings.data()
        naming = {key: written.get(key) for key in _NAMING_THE_SOURCE}
        variables = plan.catalog.variables(plan.spec.environment)
        public = {
            name: value for name, value in variables.values.items() if name not in variables.secret_names
        }
        reading = Reading("triggers", "", naming, Settings)
        read = list(variables_read(reading))
        # Variables count by their values, so that renaming one does not make it another source.
        unnamed, values = (
            rewritten(naming, read, "_"),
            [(str(each.path), member(public, each.thing.name)) for each in read],
        )
        # A secret may be a new key or another server, and only the host can tell which.
        host = parse_url(self._first_url(plan)).host
        return jsontext.encode([unnamed, sorted(values, key=itemgetter(0)), host], sort=True).decode()

    def as_found(self, plan: Plan, item: Any, now: datetime) -> Found:
        store = Store(plan.trigger.pk, priming=False, empty=True)
        [(found, _)] = Reader(plan.settings, expressions.Scope({}, now, plan.zone), store, None).read([item])
        return found

    def check(self, plan: Plan) -> Iterator[Problem]:
        problems = list(_reference_problems(plan))
        yield from problems
        if any(not problem.is_warning for problem in problems):
            return
        if not plan.settings.cursor and any(
            each.starts_at("Cursor") for _, each in specs.references(plan.settings)
        ):
            yield Problem(("with", "cursor"), "Without this, {Cursor} is always null.", is_warning=True)
        try:
            url, credentials = self._first_url(plan), credentials_of(plan)
        except (OutboundError, PollFailed) as error:
            yield Problem(("with", "url"), str(error))
            return
        except CredentialError:  # its secret may come later; until then, a poll says what is missing
            return
        for credential in credentials:
            try:
                sending.check_host(credential, url)
            except CredentialError as error:
                yield Problem(("with", "url"), str(error))

    def _first_url(self, plan: Plan) -> str:
        try:
            return first_request(plan.settings, scope_of(plan, None)).url
        except expressions.ExpressionError as error:
            raise PollFailed(f"The first request cannot be made: {error}.", transient=False) from None


def _reference_problems(plan: Plan) -> Iterator[Problem]:
    variables = checks.environment_schema(plan.catalog, plan.spec.environment)
    for path, reference in specs.references(plan.settings):
        roots = {root: variables if root == "Env" else {} for root in ROOTS[str(path[0])]}
        yield from checks.reference_problems(reference, roots, plan.catalog, ("with", *path))
