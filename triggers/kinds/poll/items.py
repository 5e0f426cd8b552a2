"""The items of a page: their ids, which of them are new, and the highest cursor among them."""

from collections.abc import Iterator, Sequence
from datetime import UTC
from itertools import islice
from typing import Any

from fluxo import jsontext
from fluxo.db.keys import digest
from fluxo.expressions import ExpressionError, Scope, as_moment, as_text, parse_template, show
from fluxo.expressions.values import as_number
from triggers.kinds.poll.settings import Settings
from triggers.polling.source import Found, PollFailed
from triggers.polling.store import Store

_LONGEST_VERSION = 100
_LONGEST_CURSOR = 1000
_KEYS_NAMED = 12


def listed(settings: Settings, scope: Scope) -> list[Any]:
    """Give a page's items. A missing list fails, or an error sent as 200 would pass for the last page."""
    if isinstance(items := parse_template(settings.items).value(scope), list):
        return items
    page = scope.mask(scope.values["Page"])
    lists = (
        [name for name, value in page.items() if isinstance(value, list)] if isinstance(page, dict) else []
    )
    if lists:
        advice = f"Did you mean `list: {{Page.{lists[0]}}}`?"
    elif items is None:
        advice = f"The response is {show(page)}. If the API leaves an empty list out, use coalesce(…, [])."
    else:
        advice = f"The response is {show(page)}."
    raise PollFailed(
        f"`list`, {settings.items}, is {'missing' if items is None else 'not a list'}. {advice}",
        transient=False,
    )


class Reader:
    """Turns the items of one poll into `Found`s, and keeps the highest cursor that it has seen."""

    def __init__(self, settings: Settings, scope: Scope, store: Store, highest: Any) -> None:
        self.highest, self._store, self._settings = highest, store, settings
        self._values: dict[str, Any] = {}
        self._scope = Scope(self._values, scope.now, scope.zone, mask=scope.mask)
        self._id = parse_template(settings.id)
        self._version = parse_template(settings.version) if settings.version else None
        self._cursor = parse_template(settings.cursor) if settings.cursor else None
        self.identified = self.unidentified = self.without_cursor = 0

    def read(self, items: Sequence[Any]) -> list[tuple[Found, str | None]]:
        """Give each item with the id that its versions share."""
        return [self._found(item) for item in items]

    def new_among(self, read: list[tuple[Found, str | None]]) -> Iterator[Found]:
        """Yield those that were not seen before, and put them in the store."""
        known = set(self._store.get_many(found.id for found, _ in read))
        for found, shared_id in read:
            if found.id not in known:
                known.add(found.id)
                self._store.put(found.id, alt=shared_id)
                yield found

    def _found(self, item: Any) -> tuple[Found, str | None]:
        self._values["Item"] = item
        try:
            if (name := self._id.complete_text(self._scope)) is None:
                return self._unreadable(
                    item, f"It has no id: {self._settings.id} is missing or empty. {_keys(item)}"
                )
            event_id = f"{name}@{_written(self._version.value(self._scope))}" if self._version else name
            cursor = self._cursor.value(self._scope) if self._cursor else None
        except ExpressionError as error:
            return self._unreadable(item, f"Its id, version or cursor cannot be worked out: {error}.")
        self.identified += 1
        if self._cursor:
            self._raise_cursor(cursor)
        date = as_moment(cursor, self._scope.zone)
        return Found(event_id, item, date=date), name if self._version else None

    def _unreadable(self, item: Any, why: str) -> tuple[Found, None]:
        self.unidentified += 1
        return Found(
            f"unidentified:{digest(jsontext.encode(item, sort=True)).hex}", item, unreadable=why
        ), None

    def _raise_cursor(self, value: Any) -> None:
        if value is None or value == "":
            self.without_cursor += 1
            return
        if isinstance(value, dict | list | bool) or len(as_text(value)) > _LONGEST_CURSOR:
            shown = show(self._scope.mask(value))
            raise PollFailed(
                f"`cursor` must be a number, a time or short text, not {shown}.", transient=False
            )
        if self.highest is None or _is_higher(value, self.highest):
            self.highest = jsontext.normalise(value)


def _is_higher(new: Any, old: Any) -> bool:
    """Order "10" after "9", and times by their moment whatever their zone."""
    if (number := as_number(new)) is not None and (old_number := as_number(old)) is not None:
        return number > old_number
    if (moment := as_moment(new, UTC)) and (old_moment := as_moment(old, UTC)):
        return moment > old_moment
    return as_text(new) > as_text(old)


def _written(version: Any) -> str:
    """Write a version without an @, so that no two pairs of id and version give one event id."""
    text = (
        jsontext.encode(version, sort=True).decode() if isinstance(version, dict | list) else as_text(version)
    )
    return digest(text).hex if len(text) > _LONGEST_VERSION or "@" in text else text


def _keys(item: Any) -> str:
    if not isinstance(item, dict) or not item:
        return "For items without keys, use `id: {Item}`."
    return f"Its keys are {', '.join(map(show, islice(item, _KEYS_NAMED)))}."
