"""A Django field for each shape of question. Each one cleans to JSON data."""

import base64
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone

from fluxo.expressions import as_moment, as_text
from fluxo.notation import Notation
from fluxo.schema import specs
from forms_app.start_forms.layout import Question

MAX_TEXT = 100_000
_CHOOSE = ("", "Choose…")


class TextField(forms.CharField):
    def to_python(self, value: Any) -> Any:
        # Browsers send every line break as CR LF, which would count twice towards a length.
        return super().to_python(value and value.replace("\r\n", "\n"))


class NumberField(forms.Field):
    """A text box, since a browser's number box drops a decimal comma without a word."""

    def __init__(self, question: Question, notation: Notation, **options: Any) -> None:
        self.schema, self.notation, self.whole = question.schema, notation, question.shape == "integer"
        # The keypads of phones have no minus sign.
        keypad = "text" if self.schema.get("minimum", -1) < 0 else "numeric" if self.whole else "decimal"
        super().__init__(widget=forms.TextInput({"inputmode": keypad, "class": "short"}), **options)

    def prepare_value(self, value: Any) -> Any:
        return self.notation.write_number(value) if isinstance(value, int | Decimal) else value

    def to_python(self, value: Any) -> int | Decimal | None:
        if not (value and value.strip()):
            return None
        number, write = self.notation.read_number(value), self.notation.write_number
        if self.whole and (number is None or number != int(number)):
            raise ValidationError("Enter a whole number, such as 1250.")
        if number is None:
            raise ValidationError(f"Enter a number, such as {write(Decimal('1250.50'))}.")
        if number < self.schema.get("minimum", number):
            raise ValidationError(f"Enter {write(self.schema['minimum'])} or more.")
        if number > self.schema.get("maximum", number):
            raise ValidationError(f"Enter {write(self.schema['maximum'])} or less.")
        return int(number) if self.whole else number


class DateField(forms.DateField):
    """The browser's date box shows the person's own format and sends ISO. What is typed elsewhere is read too."""

    widget = forms.DateInput({"type": "date", "class": "short", "max": "9999-12-31"})

    def clean(self, value: Any) -> str | None:
        day: date | None = super().clean(value)
        return day.isoformat() if day else None


class MomentField(forms.DateTimeField):
    widget = forms.DateTimeInput({"type": "datetime-local", "class": "short", "max": "9999-12-31T23:59"})

    def __init__(self, zone: ZoneInfo, **options: Any) -> None:
        super().__init__(**options)
        self.zone = zone

    def clean(self, value: Any) -> str | None:
        with timezone.override(self.zone):
            moment: datetime | None = super().clean(value)
        return moment.isoformat() if moment else None


class ChoiceField(forms.ChoiceField):
    """An option's value is its text, not its place, so it means the same after the list changed."""

    def __init__(self, question: Question, notation: Notation, **options: Any) -> None:
        self.values = {as_text(value): value for value in question.schema.get("enum", [True, False])}
        choices = [(text, choice_label(value, notation)) for text, value in self.values.items()]
        default_widget = "radio" if question.shape == "boolean" else "select"
        if (question.field.widget or default_widget) == "radio":
            unanswered = [("", "No answer")] if question.parameter.optional else []
            super().__init__(choices=choices + unanswered, widget=forms.RadioSelect, **options)
        else:
            super().__init__(choices=choices if options["initial"] else [_CHOOSE, *choices], **options)
        self.error_messages["invalid_choice"] = "Choose one of the options."

    def clean(self, value: Any) -> Any:
        return self.values.get(super().clean(value))


def choice_label(value: Any, notation: Notation) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return notation.write_number(value) if isinstance(value, int | Decimal) else as_text(value)


class FileField(forms.FileField):
    def __init__(self, max_size: int, **options: Any) -> None:
        self.max_size = max_size
        self.too_large = f"Choose a file of at most {specs.write_size(max_size)}."
        widget = forms.FileInput({"data-max-size": max_size, "data-too-large": self.too_large})
        super().__init__(widget=widget, **options)

    def clean(self, data: Any, initial: Any = None) -> dict[str, Any] | None:
        if not (upload := super().clean(data)):
            return None
        if upload.size > self.max_size:
            raise ValidationError(self.too_large)
        upload.seek(0)
        return {
            "name": upload.name,
            "content_type": upload.content_type or "application/octet-stream",
            "size": upload.size,
            "content_base64": base64.b64encode(upload.read()).decode(),
        }


def field_for(question: Question, notation: Notation, zone: ZoneInfo) -> forms.Field:
    parameter, schema, default = question.parameter, question.schema, question.parameter.default
    options: dict[str, Any] = {
        "label": question.label,
        "help_text": question.field.help or "",
        "required": parameter.required,
        "initial": default,
    }
    match question.shape:
        case "lines":
            options["required"] = False  # the field only holds the list's own errors
            return forms.Field(**options)
        case "boolean" if not (question.field.widget or parameter.optional):
            options["required"] = False  # or it would have to be ticked
            return forms.BooleanField(**options)
        case "boolean" | "choice":
            return ChoiceField(question, notation, **options | {"initial": as_text(default)})
        case "number" | "integer":
            return NumberField(question, notation, **options)
        case "date":
            return DateField(input_formats=["%Y-%m-%d", *notation.date_formats], **options)
        case "datetime":
            moment = as_moment(default, zone)
            options["initial"] = moment and f"{moment.astimezone(zone):%Y-%m-%dT%H:%M}"
            options["help_text"] = f"{options['help_text']} Time in {zone.key}.".strip()
            return MomentField(
                zone, input_formats=[f"{each} %H:%M" for each in notation.date_formats], **options
            )
        case "file":
            options["help_text"] = (
                f"{options['help_text']} Up to {specs.write_size(question.max_size)}.".strip()
            )
            return FileField(question.max_size, **options | {"initial": None})
    widget = forms.Textarea({"rows": 4}) if question.field.widget == "textarea" else forms.TextInput()
    longest = min(schema.get("maxLength", MAX_TEXT), MAX_TEXT)
    field = TextField(
        min_length=schema.get("minLength"), max_length=longest, empty_value=None, widget=widget, **options
    )
    del field.widget.attrs["maxlength"]  # a browser would cut pasted text short without a word
    return field
