"""Lines that a higher layer adds under Needs attention on the overview."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

from fluxo.core.models import Organization


class Notice(NamedTuple):
    state: str  # one word, for a badge
    where: str  # text, or safe HTML
    why: str
    since: datetime | None


finders: list[Callable[[Organization], Iterable[Notice]]] = []


def notices(organization: Organization) -> list[Notice]:
    return [notice for find in finders for notice in find(organization)]
