"""The box that a kind of trigger adds to the page of each of its triggers."""

from functools import singledispatch
from typing import Any

from django.http import HttpRequest


@singledispatch
def panel(kind: object, plan: Any, request: HttpRequest) -> str:
    """Returns safe HTML. A kind's console module adds its own with `@panel.register`."""
    return ""
