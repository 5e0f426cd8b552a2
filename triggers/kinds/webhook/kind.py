from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from fluxo import expressions
from fluxo.core.credentials.vault import CredentialError
from fluxo.masking import MASK
from fluxo.schema.problems import Conflict, Problem, Refused
from runs.workflows.checks import reference_problems
from triggers.definitions.checks import roots_of
from triggers.kinds.webhook import absence, keys, responding, spec, xsd
from triggers.kinds.webhook.calls import Call
from triggers.kinds.webhook.reading import reader_of
from triggers.kinds.webhook.senders import Standard
from triggers.models import Cause, Trigger, TriggerRun
from triggers.pipeline import Incoming, Plan
from triggers.spec.kinds import Absence, Kind, Question


def url_of(plan: Plan) -> str:
    return url_for(plan.organization.slug, plan.trigger.slug)


def url_for(organization: str, trigger: str) -> str:
    return f"{settings.FLUXO_PUBLIC_URL}/organizations/{organization}/webhooks/{trigger}"


class Webhook(Kind[Plan]):
    name, label = "webhook", "Webhook"
    description = "Another system calls a URL of Fluxo's."
    credential_types, sender_retries, takes_items = ("secret", "line"), True, True
    needs_active_workflow = True
    Settings = spec.Settings

    def needs_credential(self, settings: Any) -> bool:
        return bool(settings.auth != "none")

    def check(self, plan: Plan) -> Iterator[Problem]:
        yield from (problem.under("with", "schema") for problem in _schema_problems(plan))
        yield from _secret_problems(plan)
        yield from _id_problems(plan)
        yield from responding.warnings(plan)
        if plan.settings.respond and plan.spec.items:
            yield Problem(
                ("with", "respond"), "A call has one response, and with `items` it starts many runs."
            )
        if plan.settings.auth == "line" and not plan.spec.items:
            advice = 'LINE sends events in batches. For a run each, set items: "{Item.events}".'
            yield Problem(("items",), advice, is_warning=True)

    def remembers_ids_for(self) -> timedelta:
        return timedelta(days=settings.FLUXO_EVENT_ID_DAYS)

    def reread(self, plan: Plan, trigger_run: TriggerRun) -> list[Incoming]:
        received = trigger_run.received or {}
        if trigger_run.cause != Cause.CALL:
            raise Conflict("This is a replay. Retry the call that it replayed.")
        if not received.get("replayable"):
            raise Conflict(
                "This call never proved who sent it, so it cannot be replayed. Have it sent again."
            )
        call = Call.recorded(received)
        if call.method == "GET" and (masked := _masked_parameters(call)):
            raise Conflict(
                f"Its parameter {masked[0]} was masked, so it cannot be replayed. Have it sent again."
            )
        return reader_of(plan).read(call, received["signature"]).events

    def sample(self, plan: Plan, item: Any, contact_id: str | None) -> list[Incoming]:
        return reader_of(plan).sample(item).events

    def explain_absence(self, plan: Plan, question: Question) -> Absence | None:
        return absence.explain(plan, question)

    def concerned(
        self, organization_id: int, triggers: QuerySet[Trigger], question: Question
    ) -> Iterable[int]:
        return absence.concerned(triggers, question)


def _masked_parameters(call: Call) -> list[str]:
    return [name for name, value in call.parameters().items() if name != "api_key" and MASK in value]


def _schema_problems(plan: Plan) -> list[Problem]:
    try:
        if plan.settings.xsd:
            xsd.compiled(plan.settings.xsd)
    except Refused as refusal:
        return refusal.problems
    return plan.catalog.types.problems_in(plan.settings.json_body_schema or {})


def _secret_problems(plan: Plan) -> Iterator[Problem]:
    auth = plan.settings.auth
    try:
        credential = plan.credential()
    except CredentialError:  # it has none, or the trigger's own check says what is wrong with it
        return
    if auth == "none":
        yield Problem(("credential",), "With auth: none this is not used: anyone can call.", is_warning=True)
    elif credential.type == "line" and auth != "line":
        yield Problem(("credential",), "A credential of type line needs auth: line.")
    elif auth == "meta" and not credential.fields.verify_token:
        advice = "Meta checks the URL with a verify token. Give this credential a verify_token."
        yield Problem(("credential",), advice, is_warning=True)
    elif credential.type == "secret" and auth == "standard" and not Standard().key(keys.current(credential)):
        yield Problem(("credential",), "For auth: standard, the secret is whsec_ followed by base64.")


def _id_problems(plan: Plan) -> Iterator[Problem]:
    template, path = plan.settings.event_id, ("with", "event_id")
    references = expressions.parse_template(template).references if template else ()
    if template and not references:
        yield Problem(path, "This is the same for every call. Refer to the data, as in {Item.id}.")
    for reference in references:
        yield from reference_problems(reference, roots_of(plan), plan.catalog, path)
