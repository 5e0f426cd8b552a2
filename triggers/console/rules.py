"""What the pages of events and triggers add for rules: the contact, and a form for Test."""

from functools import reduce
from typing import Any

from django import forms
from django.db.models import Q
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.text import Truncator

from fluxo import jsontext
from fluxo.console import markup
from fluxo.notation import Notation
from fluxo.schema.problems import Refused
from triggers.contacts import attributes, reading
from triggers.contacts.rules.base import channel_of
from triggers.contacts.rules.reactive import AttributeChange, Reactive
from triggers.contacts.selection import Contains
from triggers.models import Event, Trigger
from triggers.pipeline import Plan
from triggers.spec.events import contact_key

_LONGEST_ID = 48
_VALUE_HELP = 'A number, true, false or text. Quotes, as in "12", make it text.'
Path = tuple[str, ...]


def contact_link(event: Event, trigger: Trigger) -> str:
    """Link to the contact that an event is about, or return nothing if it has none."""
    if not event.contact_key:
        return ""
    channel, contact_id = trigger.definition.get("with", {}).get("channel", ""), event.subject or ""
    # The subject is the contact unless the rule names another, so a list seldom has to load more.
    if contact_key(trigger.organization_id, channel, contact_id) != event.contact_key:
        contact_id = Event.objects.get(pk=event.pk).envelope["contact"]["id"]
    shown = Truncator(contact_id).chars(_LONGEST_ID)
    if contact_key(trigger.organization_id, channel, contact_id) != event.contact_key:
        return shown  # the rule was about another channel then
    query = urlencode({"channel": channel, "id": contact_id})
    return format_html('<a class="fx-link" href="{}?{}">{}</a>', reverse("contacts:contacts"), query, shown)


def about(event: Event, trigger: Trigger) -> str:
    """Return the event's contact, or else its subject."""
    return contact_link(event, trigger) or Truncator(event.subject or markup.NOTHING).chars(_LONGEST_ID)


def with_contact(text: str) -> Q:
    """Match the events whose contact had this text in its id or attributes."""
    return Q(Contains("envelope", jsontext.dumps(text)[1:-1]), contact_key__isnull=False)


class RuleSampleForm(forms.Form):
    """Asks for a contact, and for each part of the item that the rule looks at."""

    prefix = "sample"
    contact = forms.CharField(
        required=False, help_text="The id of the contact, or empty for one without attributes."
    )

    def __init__(self, data: Any, plan: Plan, notation: Notation) -> None:
        super().__init__(data)
        self._plan, self._notation, self._channel = plan, notation, channel_of(plan)
        self._paths: dict[str, Path] = {}
        if isinstance(plan.kind, AttributeChange):
            self._ask_for_changes(sorted(plan.kind.watched(plan)))
        elif isinstance(plan.kind, Reactive):
            for name in plan.kind.targets:
                self.fields[name] = forms.CharField(initial=getattr(plan.settings, name))
            for path in self._paths_read(plan.kind.targets):
                self._ask(path, ".".join(path).capitalize())

    def _ask_for_changes(self, watched: list[str]) -> None:
        for name in watched:
            self._ask((name,), f"New value of {name}")
        if not watched:
            self.fields["attribute"] = forms.CharField(help_text="The attribute that changes.")
            self.fields["value"] = forms.CharField(label="New value", help_text=_VALUE_HELP)

    def _ask(self, path: Path, label: str) -> None:
        self._paths[name := ".".join(path)] = path
        help_text = "" if len(self._paths) > 1 else _VALUE_HELP
        self.fields[f"item.{name}"] = forms.CharField(label=label, required=False, help_text=help_text)

    def _paths_read(self, targets: tuple[str, ...]) -> list[Path]:
        roots = ("Item", *self._plan.item_names)
        read = {each.path[1:] for _, each in self._plan.references() if any(map(each.starts_at, roots))}
        named = {tuple(map(str, path)) for path in read if all(isinstance(step, str) for step in path)}
        wholes = {path[:end] for path in named for end in range(len(path))}
        return sorted(path for path in named - wholes if path and path[0].casefold() not in targets)

    def _value(self, typed: str, declared: str | None = None) -> Any:
        if len(typed) > 1 and typed[0] == typed[-1] == '"':
            return typed[1:-1]
        is_code = not declared and typed.startswith(("0", "+")) and typed[1:2].isdigit()
        may_be_number = declared in (None, "Number", "Integer") and not is_code
        if may_be_number and (number := self._notation.read_number(typed)) is not None:
            return int(number) if number == int(number) else number
        return {"true": True, "false": False}.get(typed.lower(), typed) if declared != "Text" else typed

    def item(self) -> Any:
        """Return the item that the form describes. Raises `Refused`."""
        data, kind = self.cleaned_data, self._plan.kind
        typed = {path: text for name, path in self._paths.items() if (text := data[f"item.{name}"])}
        if isinstance(kind, AttributeChange):
            given = {path[0]: text for path, text in typed.items()}
            return self._changes({data["attribute"]: data["value"]} if "attribute" in data else given)
        if not isinstance(kind, Reactive):
            return None
        item = {name: data[name] for name in kind.targets}
        for (*outer, last), text in typed.items():
            reduce(lambda inner, step: inner.setdefault(step, {}), outer, item)[last] = self._value(text)
        return item

    def _changes(self, typed: dict[str, str]) -> dict[str, Any]:
        if not typed:
            raise Refused("Give an attribute's new value: this rule fires when one changes.")
        types = self._channel.spec.types if self._channel else {}
        declared = attributes.by_folded_name(types)
        given = {name: self._value(text, declared.get(attributes.fold(name))) for name, text in typed.items()}
        contact = self._channel and reading.find(self._channel, self.cleaned_data["contact"])
        stored = contact.attributes if contact else {}
        _, changes = attributes.merge(stored, attributes.checked(given, types), frozenset())
        if not changes:
            raise Refused("The contact has these values already, and writing them again is no change.")
        return {"changes": changes}
