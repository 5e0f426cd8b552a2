"""Explain and Test."""

from typing import Any
from uuid import UUID

from django import forms
from django.forms.utils import flatatt
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.html import format_html
from django.utils.safestring import SafeString

from fluxo import jsontext
from fluxo.console import markup
from fluxo.console.pages import page
from fluxo.console.scoped import require
from fluxo.console.site import site
from fluxo.core.models import Organization, Role
from fluxo.notation import notation_of
from fluxo.schema.problems import Refused
from triggers import search
from triggers.console.rules import RuleSampleForm
from triggers.insight import explain, trial
from triggers.insight.explain import texts
from triggers.models import Event, Trigger
from triggers.pipeline import Plan, plan_of

_EARLIER = 30
_TEXT_MATCHES = 10
_TRIGGERS_AT_FIRST = 10
_SEARCHED_AT_FIRST = 2000


class LongSelect(forms.Select):
    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        own = flatatt(self.build_attrs(self.attrs, attrs))
        return format_html(
            '<select name="{}"{}>{}</select>', name, own, markup.options(self.choices, value or "")
        )


def trigger_field(organization: Organization, **options: Any) -> forms.ModelChoiceField[Trigger]:
    triggers = Trigger.objects.filter(organization=organization, removed_at=None).order_by("slug")
    return forms.ModelChoiceField(
        triggers,
        to_field_name="slug",
        required=False,
        empty_label="Any trigger",
        widget=LongSelect,
        **options,
    )


class ExplainForm(forms.Form):
    about = forms.ChoiceField(
        label="Ask about",
        required=False,
        choices=[
            ("q", "An id, a subject or any text"),
            ("event", "An event id"),
            ("subject", "A subject or contact"),
            ("at", "A time"),
        ],
    )
    text = forms.CharField(
        label="Which",
        required=False,
        help_text="Such as an order number or a mail's subject. Write a time as 2027-03-28T06:00.",
    )

    def __init__(self, organization: Organization, data: Any) -> None:
        super().__init__(data)
        self.organization = organization
        self.fields = {"trigger": trigger_field(organization), **self.fields}

    def answer(self) -> explain.Explanation | None:
        trigger, about, text = (self.cleaned_data[name] for name in ("trigger", "about", "text"))
        if trigger:
            return explain.ask(plan_of(trigger.pk), **{about or "q": text})
        if about == "at":
            raise Refused("Choose the trigger that should have fired then.")
        return explain.ask_organization(self.organization, **{about or "q": text}) if text else None

    def text_matches(self, answer: explain.Explanation | None) -> list[Event]:
        """Return the events to offer instead, if an exact question found nothing."""
        trigger, about, text = (self.cleaned_data.get(name) for name in ("trigger", "about", "text"))
        if not (answer and answer.match == "none" and text and about in ("event", "subject")):
            return []
        events = Event.objects.filter(
            **{"trigger": trigger} if trigger else {"organization": self.organization}
        )
        return list(
            search.events_containing(texts.within_reach(events), text).order_by("-key")[:_TEXT_MATCHES]
        )


@site.page("explain/", "explain")
def explain_page(request: HttpRequest) -> HttpResponse:
    form, explanation = ExplainForm(require(request, Role.VIEW), request.GET), None
    with texts.limited_to(
        reach := None if "further" in request.GET else texts.Reach(_SEARCHED_AT_FIRST, _TRIGGERS_AT_FIRST)
    ):
        try:
            explanation = form.answer() if form.is_valid() else None
        except Refused as refusal:
            form.add_error("text", str(refusal))
        matches = form.text_matches(explanation)
    context = {"form": form, "explanation": explanation, "text_matches": matches, "reach": reach}
    return page(request, "triggers/explain.html", "Explain", **context)


class SampleForm(forms.Form):
    item = forms.CharField(
        label="Sample item",
        required=False,
        widget=forms.Textarea({"rows": 10, "class": "fx-code", "spellcheck": "false"}),
        help_text="Paste the JSON that a sender would send. Nothing is stored, sent or used up.",
    )
    contact = forms.CharField(required=False, help_text="The id of the contact that it is about.")

    def clean_item(self) -> Any:
        try:
            return jsontext.loads(self.cleaned_data["item"] or "null")
        except (jsontext.DecodeError, RecursionError) as error:
            raise forms.ValidationError(f"This is not JSON: {error}.") from None


def _tried(
    request: HttpRequest, plan: Plan, form: SampleForm, rule_form: RuleSampleForm | None
) -> list[dict[str, Any]] | None:
    if rule_form and rule_form.is_valid():
        return trial.try_item(plan, rule_form.item(), rule_form.cleaned_data["contact"])
    if "preview" in request.POST:
        return trial.preview(plan)
    if "event" in request.POST:
        key = forms.UUIDField().clean(request.POST["event"]) or UUID(int=0)
        return trial.try_event(plan, get_object_or_404(Event, key=key, trigger=plan.trigger))
    return (
        trial.try_item(plan, form.cleaned_data["item"], form.cleaned_data.get("contact"))
        if form.is_valid()
        else None
    )


@site.page("test/<int:pk>/", "test")
def test_page(request: HttpRequest, pk: int) -> HttpResponse:
    organization = require(request, Role.OPERATE)
    plan = plan_of(get_object_or_404(Trigger, pk=pk, organization=organization, removed_at=None).pk)
    events = (
        Event.objects.filter(trigger=plan.trigger)
        .defer("item", "trace", "envelope")
        .order_by("-key")[:_EARLIER]
    )
    sample = jsontext.pretty(events[0].item) if events and events[0].item is not None else ""
    form = SampleForm(request.POST if "item" in request.POST else None, initial={"item": sample})
    rule_form = None
    if plan.kind.is_rule:
        rule_form = RuleSampleForm(
            request.POST if "sample-contact" in request.POST else None, plan, notation_of(request)
        )
    else:
        del form.fields["contact"]
    results, refusal = None, None
    try:
        results = _tried(request, plan, form, rule_form) if request.method == "POST" else None
    except (Refused, forms.ValidationError) as error:
        refusal = error
    context = {"plan": plan, "form": form, "events": events, "results": results, "refusal": refusal}
    return page(request, "triggers/test.html", f"Test {plan.trigger}", rule_form=rule_form, **context)
