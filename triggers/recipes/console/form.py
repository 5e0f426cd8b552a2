"""The form that asks a recipe's questions."""

from dataclasses import dataclass
from typing import Any

from django import forms

from fluxo.console.schemas import schema_of
from fluxo.core.catalog import catalog
from fluxo.core.credentials.types import credential_types
from fluxo.core.models import Organization
from fluxo.outbound import OutboundError
from fluxo.outbound.http import parse_url
from fluxo.schema.problems import Path, Problem, value_at
from triggers.recipes.adding import Answers
from triggers.recipes.names import free_name
from triggers.recipes.recipe import ENVIRONMENT, CredentialQuestion, Recipe

_LONGEST = 20_000
_LABELS = {"client_id": "Client id", "name": "Database name", "value": "Secret"}


@dataclass(frozen=True)
class CredentialBox:
    question: CredentialQuestion
    choice: forms.BoundField
    new: list[forms.BoundField]


def _url(text: str) -> None:
    try:
        parse_url(text)
    except OutboundError as error:
        raise forms.ValidationError(str(error)) from None


def _value_field(form: str, **options: Any) -> forms.Field:
    if form == "number":
        return forms.DecimalField(max_digits=30, **options)
    if form == "email":
        return forms.EmailField(**options)
    if form == "url":
        return forms.CharField(
            max_length=_LONGEST, widget=forms.TextInput({"class": "fx-wide"}), validators=[_url], **options
        )
    widget = (
        forms.Textarea({"rows": 3, "class": "fx-code", "spellcheck": "false"}) if form == "long" else None
    )
    return forms.CharField(max_length=_LONGEST, widget=widget, **options)


def _credential_field(key: str, schema: dict[str, Any], example: Any) -> forms.Field:
    """None is required of the browser, since an existing credential needs none of them."""
    label = schema.get("title") or _LABELS.get(key) or key.replace("_", " ").capitalize()
    if "enum" in schema:
        choices, initial = [(each, each) for each in schema["enum"]], example or schema.get("default")
        return forms.ChoiceField(
            label=label,
            required=False,
            choices=choices,
            initial=initial,
            help_text=schema.get("description", ""),
        )
    if schema.get("type") == "integer":
        return forms.IntegerField(label=label, required=False, help_text=schema.get("description", ""))
    if schema.get("x-widget") == "secret":
        # It comes back beside an error in another field, since some providers show a secret only once.
        widget = forms.PasswordInput({"autocomplete": "new-password"}, render_value=True)
        return forms.CharField(
            label=label, required=False, max_length=_LONGEST, widget=widget, strip=key != "password"
        )
    hint = schema["description"] if key == "client_id" else f"Such as {example}"
    return forms.CharField(label=label, required=False, max_length=_LONGEST, help_text=hint)


def _fits(stored: dict[str, Any], wanted: dict[str, Any], asked: list[str]) -> bool:
    """A recipe that does not ask for a database's engine has statements for that engine alone."""
    engine = None if "engine" in asked else wanted.get("engine")
    return stored["type"] == wanted["type"] and engine in (None, stored.get("engine", engine))


class RecipeForm(forms.Form):
    def __init__(self, recipe: Recipe, organization: Organization, data: Any = None) -> None:
        super().__init__(data)
        self._recipe, self._organization, self._document = recipe, organization, recipe.document()
        self._places: dict[Path, str] = {}  # the field for each place in the file
        environments = sorted(catalog(organization.pk).environments) or [ENVIRONMENT]
        self.fields["environment"] = forms.ChoiceField(
            choices=[(each, each) for each in environments], initial=ENVIRONMENT
        )
        for name in recipe.card.credentials:
            self._ask_for_credential(name)
        for name, label in recipe.card.groups.items():
            self._offer("groups", name, sorted(catalog(organization.pk).groups), label)
        for name in recipe.card.values:
            self._ask_for_value(name)

    def _offer(self, section: str, name: str, existing: list[str], label: str) -> None:
        new = f"A new one, named {free_name(self._organization, section, name)}"
        self.fields[f"{section}.{name}"] = forms.ChoiceField(
            label=label, required=False, choices=[("", new), *((each, each) for each in existing)]
        )

    def _ask_for_credential(self, name: str) -> None:
        wanted, asked = self._document["credentials"][name], self._recipe.card.credentials[name].asks
        rows = catalog(self._organization.pk).credentials
        fitting = [slug for slug in sorted(rows) if _fits(rows[slug].definition, wanted, asked)]
        self._offer("credentials", name, fitting, "Credential")
        schemas = schema_of(credential_types[credential_types.own_name(wanted["type"])].Fields)["properties"]
        for key in asked:
            self._places["credentials", name, key] = field = f"credentials.{name}.{key}"
            self.fields[field] = _credential_field(key, schemas[key], wanted.get(key))

    def _ask_for_value(self, name: str) -> None:
        question, places = self._recipe.card.values[name], self._recipe.places_of(name)
        example = value_at(self._document, places[0])
        hint = question.help if question.prefilled else f"{question.help} Such as {example}".strip()
        self.fields[name] = _value_field(
            question.format,
            label=question.label,
            help_text=hint,
            initial=example if question.prefilled else None,
        )
        self._places |= dict.fromkeys(places, name)

    @property
    def credential_boxes(self) -> list[CredentialBox]:
        return [
            CredentialBox(
                each, self[f"credentials.{name}"], [self[f"credentials.{name}.{key}"] for key in each.asks]
            )
            for name, each in self._recipe.card.credentials.items()
        ]

    @property
    def other_fields(self) -> list[forms.BoundField]:
        return [field for field in self if not field.name.startswith("credentials.")]

    def _asked(self) -> dict[Path, str]:
        """Leave out the fields of a credential for which an existing one was chosen."""
        return {
            place: field
            for place, field in self._places.items()
            if not (place[0] == "credentials" and self.data.get(f"credentials.{place[1]}"))
        }

    def clean(self) -> None:
        asked = self._asked()
        for place, field in self._places.items():
            if place not in asked:
                self.errors.pop(field, None)
            elif self.cleaned_data.get(field) == "" and place[-1] in value_at(self._document, place[:-1]):
                self.add_error(field, "This is required for a new credential.")

    def answers(self) -> Answers:
        given, card = self.cleaned_data, self._recipe.card
        values = {
            place: given[field] for place, field in self._asked().items() if given[field] not in ("", None)
        }
        existing = {
            section: {name: chosen for name in names if (chosen := given[f"{section}.{name}"])}
            for section, names in (("credentials", card.credentials), ("groups", card.groups))
        }
        return Answers(given["environment"], values, existing)

    def show(self, problems: list[Problem]) -> None:
        for field, message in dict.fromkeys((self._places.get(each.path), each.message) for each in problems):
            self.add_error(field, message)
