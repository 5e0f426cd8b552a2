"""One poll of a JSON API.

Each page's new items are committed as they come, and the cursor only after the last page. A poll that fails
therefore starts at the first page again, where the store keeps it from repeating anything. Only a poll that pauses
by itself, for a credential's `rate` or because its time is nearly up, goes on where it was.
"""

from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from django.utils import timezone

from fluxo import jsontext, outbound
from fluxo.core.credentials import sending, vault
from fluxo.core.credentials.types import Credential
from fluxo.core.variables import credentials_read
from fluxo.expressions import ExpressionError, Scope, as_text, render_structure, show
from fluxo.failures import Postponed
from fluxo.outbound import Deadline, OutboundError, Response
from fluxo.outbound.http import parse_url
from triggers.kinds.poll import items, paging
from triggers.kinds.poll.paging import Request
from triggers.pipeline import Plan
from triggers.polling.source import Page, PollFailed, Source

MAX_PAGES = 10_000
_ITEMS_AT_ONCE = 1000
_SECONDS_PER_PAGE = 60
_BOOKMARK = ""  # its key in the store, where no item has an empty id


class _Progress(msgspec.Struct):
    request: Request
    highest: Any
    made: set[str] = set()  # the keys of the requests so far


def scope_of(plan: Plan, cursor: Any) -> Scope:
    variables = plan.catalog.variables(plan.spec.environment)
    return Scope({"Env": variables.values, "Cursor": cursor}, timezone.now(), plan.zone, mask=variables.mask)


def credentials_of(plan: Plan) -> list[Credential]:
    """List the trigger's own credential, and those behind the variables that its requests read."""
    secret = plan.catalog.variables(plan.spec.environment).secret_names
    names = dict.fromkeys(filter(None, [plan.spec.credential, *credentials_read(plan.settings, secret)]))
    return [plan.catalog.credential(name, plan.spec.environment) for name in names]


class ApiSource(Source):
    takes_own_turns = True

    def pages(self) -> Iterator[Page]:
        poll, settings = self.poll, self.poll.settings
        # A value of another field says nothing about this one.
        since = poll.cursor.get("value") if poll.cursor.get("of") == settings.cursor else None
        self.scope, self.credentials = scope_of(poll.plan, since), credentials_of(poll.plan)
        self.mask = poll.plan.catalog.variables(poll.plan.spec.environment).mask
        self.number = 1
        try:
            progress = (yield from self._resumed()) or _Progress(
                paging.first_request(settings, self.scope), since
            )
            self.reader = items.Reader(settings, self.scope, poll.store, progress.highest)
            yield from self._walk(progress)
        except ExpressionError as error:
            raise PollFailed(f"Page {self.number:,}: {error}.", transient=False) from None
        except (PollFailed, OutboundError) as error:
            error.args = (f"Page {self.number:,}: {error}" if self.number > 1 else str(error),)
            raise
        self._note_oddities()
        if self.reader.highest != since:
            yield Page(cursor={"of": settings.cursor, "value": self.reader.highest})

    def _walk(self, progress: _Progress) -> Iterator[Page]:
        while True:
            self.number, request = len(progress.made) + 1, progress.request
            try:
                response = self._fetch(request)
            except Postponed:
                yield from self._bookmark(progress)
                raise
            progress.made.add(request.key)
            following = yield from self._read(request, response)
            if following is None or following.key in progress.made:
                return
            if len(progress.made) >= MAX_PAGES:
                raise PollFailed(
                    f"There is still a next page after {MAX_PAGES:,}, which is the limit.", transient=False
                )
            progress.request = following
            if self._is_late():
                yield from self._bookmark(progress)
                raise Postponed(
                    "There are more pages than fit in its time, so it goes on anew.", timezone.now()
                )

    def _read(self, request: Request, response: Response) -> Generator[Page, None, Request | None]:
        """Yield the page's new items, and return the next request."""
        settings, data = self.poll.settings, self._json_in(response)
        scope = paging.with_values(
            self.scope,
            Page=data,
            Request=request.readable,
            Response={"status": response.status, "headers": response.headers},
        )
        scope.mask = self.mask
        listed = [] if response.status == 204 else items.listed(settings, scope)
        for start in range(0, len(listed), _ITEMS_AT_ONCE):
            read = self.reader.read(listed[start : start + _ITEMS_AT_ONCE])
            if not self.reader.identified and not self._knows_any_item():
                raise PollFailed(f"No item can be read. The first: {read[0][0].unreadable}", transient=False)
            if new := list(self.reader.new_among(read)):
                yield Page(new)
        return paging.next_request(settings, scope, request, response, is_empty=not listed)

    def _knows_any_item(self) -> bool:
        """Without one, items that have no id show that `id` is wrong rather than the items."""
        return any(entry.key != _BOOKMARK for entry in self.poll.store.scan())

    def _note_oddities(self) -> None:
        if count := self.reader.without_cursor:
            self.poll.note(f"Items without a value for the cursor, {self.poll.settings.cursor}: {count:,}.")
        if (count := self.reader.unidentified) and self.poll.priming:
            self.poll.note(f"Items without an id, {self.poll.settings.id}: {count:,}.")

    # Requests

    def _fetch(self, request: Request) -> Response:
        for credential in self.credentials:
            sending.check_host(credential, request.url)
            self.mask = self.mask.plus(credential.secrets)
        slug = self.poll.plan.spec.credential
        if slug:
            header = self.poll.settings.credential_header
            response = sending.send(
                self.poll.credential(), request.url, lambda how: self._send(request, how), header
            )
        else:
            response = self._send(request, sending.Authorized(request.url, {}, ""))
        if response.ok:
            return response
        said = f"{parse_url(request.url).host} responded with {response.status}{self._excerpt(response)}."
        if response.status in (401, 403):
            said += f' It refuses the credential "{slug}".' if slug else " It may need a credential."
        raise PollFailed(said, transient=response.transient, retry_after=response.retry_after)

    def _send(self, request: Request, how: sending.Authorized) -> Response:
        settings, body = self.poll.settings, None if request.json is None else jsontext.encode(request.json)
        own = render_structure(settings.headers, self.scope)
        headers = {"Accept": "application/json", **({"Content-Type": "application/json"} if body else {})}
        headers |= {name: as_text(value) for name, value in own.items() if value is not None} | how.headers
        self.mask = self.mask.plus([how.secret])
        if not how.is_repeat:
            self.poll.take_turn(*self.credentials)
        return outbound.request(
            settings.method or ("POST" if body else "GET"),
            how.url,
            headers=headers,
            body=body,
            timeout=_SECONDS_PER_PAGE,
            max_size=settings.max_response_size,
            same_host_only=True,
        )

    def _json_in(self, response: Response) -> Any:
        if (data := response.json()) is None and response.status != 204 and response.body.strip() != b"null":
            labelled = response.headers.get("content-type", "").partition(";")[0].strip()
            what = f" ({show(self.mask(labelled))})" if labelled else ""
            raise PollFailed(f"The response{what} is not JSON{self._excerpt(response) or ': it is empty'}.")
        return data

    def _excerpt(self, response: Response) -> str:
        return f": {show(self.mask(text))}" if (text := response.text.strip()) else ""

    # Pausing

    def _is_late(self) -> bool:
        deadline = Deadline.current()
        return not self.poll.is_preview and deadline is not None and deadline.remaining < deadline.seconds / 4

    def _bookmark(self, progress: _Progress) -> Iterator[Page]:
        if progress.made:
            progress.highest = self.reader.highest
            self.poll.store.put(
                _BOOKMARK, vault.seal({"settings": self.poll.settings.data(), "progress": progress})
            )  # a URL can hold a secret
            yield Page()

    def _resumed(self) -> Generator[Page, None, _Progress | None]:
        """Take the bookmark out of the store, so that a page token that has expired is tried only once."""
        if self.poll.is_preview or (entry := self.poll.store.get(_BOOKMARK)) is None:
            return None
        self.poll.store.delete(_BOOKMARK)
        yield Page()
        with suppress(vault.CredentialError):  # the key has changed since
            if (stored := vault.unseal(entry.value))["settings"] == self.poll.settings.data():
                return msgspec.convert(stored["progress"], _Progress)
        return None
