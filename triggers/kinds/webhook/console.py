"""The webhooks' own pages in the console."""

from datetime import timedelta
from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.views.decorators.debug import sensitive_post_parameters

from fluxo import jsontext
from fluxo.console.guards import stale
from fluxo.console.pages import page
from fluxo.console.scoped import require
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.definitions import cache
from fluxo.core.definitions.apply import editing
from fluxo.core.models import Organization, Role
from fluxo.db import history
from fluxo.schema.problems import Refused
from triggers.kinds.webhook import examples, keys, openapi
from triggers.kinds.webhook.reading import reader_of
from triggers.models import Cause, Trigger, TriggerRun
from triggers.pipeline import Plan, plan_named, plan_of

_OVERLAPS = [(24, "For a day"), (1, "For an hour"), (24 * 7, "For a week"), (0, "Not at all: it has leaked")]
_CALLS_SHOWN, _CALLS_EXAMINED = 15, 200
_TRIGGER_RUNS_SEARCHED = 20_000


class KeyForm(forms.Form):
    secret = forms.CharField(
        label="The new secret", widget=forms.PasswordInput({"autocomplete": "new-password"}), required=False
    )
    hours = forms.TypedChoiceField(label="Keep accepting the current key", choices=_OVERLAPS, coerce=int)

    def __init__(self, plan: Plan, data: Any) -> None:
        super().__init__(data)
        secret = self.fields["secret"]
        secret.required = reader_of(plan).sender.issues_secret
        secret.help_text = (
            "The sender gives it to you." if secret.required else "Leave it empty to have one made."
        )


def _watch_key(request: HttpRequest, plan: Plan) -> None:
    """A second change, made unaware of the first, would push the key that callers still use out of the overlap."""
    stale.watch(request, plan.catalog.credentials[plan.spec.credential or ""].sealed)


def _keyed_webhook(organization: Organization, slug: str) -> Plan:
    plan = plan_named(organization.pk, slug)
    try:
        if plan and plan.kind.name == "webhook" and plan.credential().type == "secret":
            return plan
    except CredentialError:
        pass
    raise Http404("There is no such webhook with a key.")


def _overlap_ends(plan: Plan) -> str | None:
    ends = keys.overlap_ends(plan.credential())
    return plan.clock(ends) if ends else None


@sensitive_post_parameters("secret")
def new_key(request: HttpRequest, slug: str) -> HttpResponse:
    organization = require(request, Role.MANAGE)
    plan = _keyed_webhook(organization, slug)
    form, done = KeyForm(plan, request.POST or None), {}
    if form.is_valid():
        try:
            done = {
                "done": True,
                "generated": _change_key(request, plan, form.cleaned_data),
            }
            plan = _keyed_webhook(organization, slug)
        except Refused as refusal:
            form.add_error(None, [problem.message for problem in refusal.problems])
    else:
        _watch_key(request, plan)
    triggers = Trigger.objects.filter(organization=organization, removed_at=None).exclude(slug=slug)
    return page(
        request,
        "webhook/new_key.html",
        f"New key for {plan.trigger}",
        plan=plan,
        form=form,
        overlap_ends=_overlap_ends(plan),
        others=[str(each) for each in triggers if each.definition.get("credential") == plan.spec.credential],
        per_environment="environments" in plan.catalog.credentials[plan.spec.credential or ""].definition,
        back=f"/admin/triggers/trigger/{plan.trigger.pk}/change/",
        **done,
    )


def _change_key(request: HttpRequest, plan: Plan, given: dict[str, Any]) -> str | None:
    """Change the webhook's key, and return it if Fluxo generated it."""
    generated = None if given["secret"] else keys.generate(plan.settings.auth)
    with editing():
        plan = plan_of(plan.trigger.pk)
        _watch_key(request, plan)
        actor = request.user.get_username()
        keys.rotate(plan, generated or given["secret"], timedelta(hours=given["hours"]), actor)
    return generated


class ExampleForm(forms.Form):
    name = forms.CharField(
        label="Name of the type", required=False, max_length=100, help_text="Such as Shipment."
    )
    example = forms.CharField(
        label="JSON or XML",
        required=False,
        widget=forms.Textarea({"rows": 16, "class": "fx-code", "spellcheck": "false"}),
    )
    call = forms.UUIDField(required=False, widget=forms.HiddenInput)


def type_from_example(request: HttpRequest) -> HttpResponse:
    organization = require(request, Role.MANAGE)
    webhooks = Trigger.objects.filter(organization=organization, kind="webhook", removed_at=None)
    owner: dict[str, Any] = {"organization": organization}
    if slug := request.GET.get("trigger", "").replace("\0", ""):
        owner = {"trigger": webhooks.filter(slug=slug).values_list("pk", flat=True).first() or 0}
    recent = history.newest(TriggerRun.objects.filter(**owner), _TRIGGER_RUNS_SEARCHED)
    calls = recent.filter(trigger__in=webhooks, cause=Cause.CALL)
    form = ExampleForm(request.POST or None)
    if form.is_valid():
        given = form.cleaned_data
        try:
            if not given["call"]:
                name, definition = examples.from_text(given["example"])
            elif (call := calls.filter(key=given["call"]).first()) and call.received.get("replayable"):
                name, definition = examples.from_call(plan_of(call.trigger_id), call.received)
            else:
                raise Refused("There is no such call, or it never proved who sent it.")
            request.session["editor_prefill"] = {"slug": given["name"] or name, "definition": definition}
            return HttpResponseRedirect("/admin/core/datatype/add/")
        except Refused as refusal:
            form.add_error(None if given["call"] else "example", str(refusal).replace("The body", "This"))
    return page(request, "webhook/from_example.html", "Type from an example", form=form, calls=_listed(calls))


def _listed(calls: Any) -> list[dict[str, Any]]:
    shown = []
    for call in calls.order_by("-key")[:_CALLS_EXAMINED].iterator(chunk_size=5):  # a body can be 10 MB
        if call.received.get("replayable"):
            plan = plan_of(call.trigger_id)
            body = call.received["body"][:200] or jsontext.dumps(call.received["query"])
            shown.append(
                {"key": call.key, "trigger": plan.trigger, "time": plan.clock(call.created_at), "body": body}
            )
        if len(shown) == _CALLS_SHOWN:
            break
    return shown


def openapi_document(request: HttpRequest) -> HttpResponse:
    organization = require(request, Role.VIEW)
    text = cache.cached(
        (openapi_document, organization.pk), lambda: jsontext.pretty(openapi.document(organization))
    )
    return HttpResponse(text, "application/json")
