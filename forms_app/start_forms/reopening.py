"""Shows what was typed in an earlier edition of a form, or before a session ended, in today's form."""

from collections.abc import Iterator
from typing import Any

from django import forms

from forms_app.start_forms.form import SHOWN, StartForm
from forms_app.start_forms.layout import as_words

_NO_ANSWERS = ("fluxo.", "csrfmiddlewaretoken")


def with_new_fields(sent: StartForm) -> StartForm:
    """Return the form with the questions that it did not ask as a new form has them, and without their errors."""
    data: Any = sent.data.copy()  # type: ignore[attr-defined]
    fresh, shown = StartForm(sent.plan, sent.layout, sent.notation), data.getlist(SHOWN)
    new = [field for field in fresh if field.name.partition(".")[0] not in shown]
    for field in new:
        if field.name in fresh.lines:
            data.setlist(field.name, [line.number for line in fresh.lines[field.name]])
        elif field.value() is not None:
            data[field.name] = str(field.value())
    form = StartForm(sent.plan, sent.layout, sent.notation, data, sent.files)
    for field in new:
        form.errors.pop(field.name, None)
    return form


def leftovers(form: StartForm) -> Iterator[tuple[str, str]]:
    """Yield what was typed or chosen that no field shows any more, by label."""
    data: Any = form.data
    given = {name: data[name] for name in data if not name.startswith(_NO_ANSWERS)}
    given |= {name: str(upload.name) for name, upload in form.files.items()}  # type: ignore[union-attr]
    for name, text in given.items():
        is_list = any(other.startswith(f"{name}.") for other in given)
        if text and not is_list and not _is_in_sight(form, name):
            yield (str(form[name].label) if name in form.fields else _label(name)), text


def _is_in_sight(form: StartForm, name: str) -> bool:
    """A list of choices, a date box and a file field cannot show a value that does not fit them."""
    if name not in form.fields or name in form.lines:
        return False
    if (name in form.files) != isinstance(form.fields[name], forms.FileField):
        return False
    return not form[name].errors or type(form.fields[name].widget) in (forms.TextInput, forms.Textarea)


def _label(name: str) -> str:
    return ", ".join(as_words(part) for part in name.split(".") if not part.isdecimal())
