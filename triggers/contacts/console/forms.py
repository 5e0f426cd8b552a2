from decimal import Decimal
from typing import Any

from django import forms

from fluxo import jsontext
from fluxo.console.guards import stale
from fluxo.expressions import show
from fluxo.notation import Notation
from fluxo.schema import bodies
from fluxo.schema.problems import Problem, Refused
from triggers.contacts import attributes
from triggers.contacts.changes import Edit
from triggers.contacts.channels import KnownChannel
from triggers.contacts.imports.options import MAX_SIZE, TOO_LARGE, Options
from triggers.contacts.models import MAX_ID_LENGTH
from triggers.contacts.reading import Profile


class ContactForm(forms.Form):
    """Saves only what the user changed, so that it undoes nothing that happened while the page was open."""

    id = forms.CharField(
        max_length=MAX_ID_LENGTH, help_text="Your own id for the contact, or a LINE user id."
    )
    attributes = forms.CharField(widget=forms.HiddenInput)  # JSON, which the page edits as rows
    audiences = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)
    shown = forms.CharField(widget=forms.HiddenInput)
    numbers = forms.CharField(
        widget=forms.HiddenInput, required=False
    )  # names whose text was typed as a number

    def __init__(
        self, data: Any, notation: Notation, channel: KnownChannel, profile: Profile | None = None
    ) -> None:
        values, audiences = (profile.attributes, profile.audiences) if profile else ({}, [])
        shown = jsontext.dumps([values, audiences])
        initial = {"attributes": jsontext.dumps(values), "audiences": audiences, "shown": shown}
        super().__init__(data, initial=initial, label_suffix="")
        self._notation, self._channel, self._profile = notation, channel, profile
        self.fields["attributes"].widget.attrs["data-decimal"] = notation.decimal
        self.fields["audiences"].choices = [(name, name) for name in channel.spec.audiences]  # type: ignore[attr-defined]
        if profile:
            del self.fields["id"]
        if not channel.spec.audiences:
            del self.fields["audiences"]

    def edit(self) -> Edit:
        """Return the edit that the form describes. Raises `Refused`."""
        data = self.cleaned_data
        try:
            values = bodies.read_json(data["attributes"].encode())
        except Refused as refusal:
            raise Refused(str(refusal).replace("The body is", "The attributes are")) from None
        match (
            values,
            bodies.read_json(data["shown"].encode()),
            bodies.read_json((data["numbers"] or "[]").encode()),
        ):
            case dict(), [dict(before), list(was_in)], list(numbers):
                chosen, known = data.get("audiences", []), self._channel.spec.audiences
                changed = attributes.checked(self._changed(before, values, numbers), self._channel.spec.types)
                self._refuse_overwriting(before, changed)
                return Edit(
                    self._profile.id if self._profile else data["id"],
                    changed,
                    join=[name for name in chosen if name not in was_in],
                    leave=[name for name in known if name in was_in and name not in chosen],
                    must_be_new=not self._profile,
                )
        raise Refused("The attributes must be a JSON object.")

    def _changed(self, before: dict[str, Any], values: dict[str, Any], numbers: list[Any]) -> dict[str, Any]:
        types = attributes.by_folded_name(self._channel.spec.types)
        changed = dict.fromkeys(before.keys() - values.keys())
        for name, value in values.items():
            declared = types.get(attributes.fold(name))
            is_number = declared in ("Number", "Integer") or (not declared and name in numbers)
            if name in numbers or not attributes.same(before.get(name), value):
                changed[name] = self._number(name, value) if is_number and isinstance(value, str) else value
        return changed

    def _refuse_overwriting(self, before: dict[str, Any], changed: dict[str, Any]) -> None:
        """Rules and imports change contacts all the time, so only a newer value of the same attribute counts."""
        shown, stored = map(
            attributes.by_folded_name, (before, self._profile.attributes if self._profile else {})
        )
        for name, value in attributes.by_folded_name(changed).items():
            if not any(attributes.same(stored.get(name), each) for each in (shown.get(name), value)):
                raise Refused(f"{name} is {show(stored.get(name))} by now. {stale.CHANGED}")

    def _number(self, name: str, typed: str) -> int | Decimal | None:
        if not typed.strip():
            return None
        if (number := self._notation.read_number(typed)) is None:
            example = self._notation.write_number(Decimal("1250.50"))
            raise Refused(Problem(("attributes", name), f"{show(typed)} is not a number, such as {example}."))
        return int(number) if number.as_tuple().exponent == 0 else number


def _help(name: str) -> str:
    return Options.model_fields[name].description or ""


class OptionsForm(forms.Form):
    id_column = forms.CharField(required=False, initial="id", help_text=_help("id_column"))
    encoding = forms.CharField(required=False, initial="utf-8", help_text=_help("encoding"))
    date_order = forms.ChoiceField(
        required=False,
        choices=[("", "As the file shows"), ("dmy", "dmy: day first"), ("mdy", "mdy: month first")],
    )
    decimal_mark = forms.ChoiceField(
        required=False,
        choices=[("", "As the file shows"), ("point", "point: 1,234.5"), ("comma", "comma: 1.234,5")],
    )
    calendar = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Ask if a year looks Buddhist"),
            ("gregorian", "gregorian: 2533 is 2533"),
            ("buddhist", "buddhist: 2533 is 1990"),
        ],
    )
    sheet = forms.CharField(required=False, help_text=_help("sheet"))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""

    def options(self) -> Options:
        """Return the import options that the form describes. Raises `Refused`."""
        return Options.read({name: self.cleaned_data[name] or None for name in Options.model_fields})


class UploadForm(OptionsForm):
    field_order = ["channel", "file"]
    channel = forms.ChoiceField()
    file = forms.FileField(
        label="CSV or .xlsx file",
        help_text="You see what the whole file would do before anything is written.",
    )

    def __init__(self, channels: list[str], *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["channel"].choices = [(slug, slug) for slug in channels]  # type: ignore[attr-defined]

    def clean_file(self) -> Any:
        if (file := self.cleaned_data["file"]).size > MAX_SIZE:
            raise forms.ValidationError(TOO_LARGE)
        return file
