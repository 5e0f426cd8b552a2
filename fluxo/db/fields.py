"""Columns for users' data. PostgreSQL refuses NUL in `text` and `jsonb`, and users' data holds it."""

from typing import TYPE_CHECKING, Any

from django.db import models

from fluxo import jsontext

if TYPE_CHECKING:
    _AnyField = models.Field[Any, Any]
    _TextField = models.TextField[Any, Any]
else:
    _AnyField, _TextField = models.Field, models.TextField


def printable(text: str) -> str:
    return text.replace("\0", "␀").encode(errors="replace").decode()


class JsonText(_AnyField):
    """JSON kept as text: NUL stays escaped, numbers keep every digit, keys keep their order."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, expression: object, connection: object) -> Any:
        return None if value is None else jsontext.loads(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else jsontext.dumps(value)


class SafeText(_TextField):
    """Text from outside that is shown and searched, with a sign in place of NUL."""

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else printable(str(value))


def for_terminal(text: str) -> str:
    """Make users' text safe for a terminal, where a control character could redraw the screen."""
    return "".join(character if character.isprintable() else " " for character in text)
