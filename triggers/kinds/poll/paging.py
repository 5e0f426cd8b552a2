"""The request for each page: the first from the settings, and each further one from the page before."""

from typing import Any
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode, urljoin, urlsplit

import msgspec

from fluxo import jsontext
from fluxo.db.keys import digest
from fluxo.expressions import Expression, Scope, as_text, parse_template, render_structure
from fluxo.outbound import OutboundError, Response
from fluxo.outbound.http import parse_url
from triggers.kinds.poll.links import next_link
from triggers.kinds.poll.settings import Settings
from triggers.polling.source import PollFailed


class Request(msgspec.Struct, frozen=True):
    url: str
    json: Any = None

    @property
    def key(self) -> str:
        """Give a short text that equal requests share, in whatever order their queries are."""
        parts = urlsplit(self.url)
        query = sorted(parse_qsl(parts.query, keep_blank_values=True, errors="backslashreplace"))
        return digest(parts.path, query, jsontext.encode(self.json, sort=True)).hex[:16]

    @property
    def readable(self) -> dict[str, Any]:
        """Give what templates see as `{Request}`."""
        return {"url": self.url, "query": dict(parse_qsl(urlsplit(self.url).query)), "json": self.json}


def with_values(scope: Scope, **values: Any) -> Scope:
    return Scope({**scope.values, **values}, scope.now, scope.zone, mask=scope.mask)


def first_request(settings: Settings, scope: Scope) -> Request:
    """Fill in the settings. Raises `ExpressionError`, `OutboundError` or `PollFailed`."""
    url = _first_url(settings, scope)
    if parse_url(url).auth:
        raise PollFailed("Put the user name and password in a credential of type basic.", transient=False)
    if _origin(url) != _origin(_first_url(settings, with_values(scope, Cursor=None))):
        raise PollFailed("{Cursor} cannot be part of the URL's host.", transient=False)
    query = render_structure(settings.query, scope)
    return Request(_with_query(url, query), jsontext.normalise(render_structure(settings.json_body, scope)))


def next_request(
    settings: Settings, scope: Scope, last: Request, response: Response, is_empty: bool
) -> Request | None:
    """Give the request for the page after `response`, or None if that was the last."""
    if settings.next_query or settings.next_json:
        if is_empty:
            return None
        query, body = (
            render_structure(settings.next_query, scope),
            render_structure(settings.next_json, scope),
        )
        if _has_gap(query) or _has_gap(body):
            return None
        return Request(
            _with_query(last.url, query), _merged(last.json, jsontext.normalise(body)) if body else last.json
        )
    link = _filled_link(settings.next, scope) if settings.next else _header_link(response)
    return Request(_resolved(response.url, link), last.json) if link else None


def _first_url(settings: Settings, scope: Scope) -> str:
    template = parse_template(settings.url)
    if scope.values["Cursor"] is None and any(_is_null(part, scope) for part in template.parts):
        scope = with_values(scope, Cursor="")  # a URL cannot hold null
    return template.url(scope).strip()


def _is_null(part: str | Expression, scope: Scope) -> bool:
    return isinstance(part, Expression) and part.value(scope) is None


def _with_query(url: str, values: dict[str, Any]) -> str:
    """Put values into a URL's query, in place of any of the same name. The rest stays as it is written."""
    if not values:
        return url
    base, _, written = url.partition("#")[0].partition("?")
    kept = [
        pair for pair in written.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in values
    ]
    lists = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    pairs = [(name, as_text(each)) for name, own in lists.items() for each in own if each is not None]
    query = "&".join(filter(None, [*kept, urlencode(pairs, quote_via=quote)]))
    return f"{base}?{query}" if query else base


def _has_gap(values: dict[str, Any]) -> bool:
    return any(
        _has_gap(value) if value and isinstance(value, dict) else value in (None, "", [], {})
        for value in values.values()
    )


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {name: _merged(old.get(name), value) for name, value in new.items()}


def _filled_link(source: str, scope: Scope) -> str | None:
    template = parse_template(source)
    if len(template.parts) > 1:
        return template.url(scope) if template.complete_text(scope) else None
    if not isinstance(link := template.value(scope), str | None) and link is not False:
        raise PollFailed(
            "`next` is not a URL. For a page number or a token, use next_query.", transient=False
        )
    return link.strip() if link else None


def _header_link(response: Response) -> str | None:
    try:
        return next_link(response.headers.get("link", ""))
    except ValueError as error:
        raise PollFailed(
            f"{error} Name the next page with `next` or `next_query`.", transient=False
        ) from None


def _resolved(page_url: str, link: str) -> str:
    try:
        url = urljoin(page_url, link)
        origin = _origin(url)
    except (ValueError, OutboundError):
        raise PollFailed("The link to the next page is not an HTTP URL.", transient=False) from None
    if origin != _origin(page_url):
        raise PollFailed(
            f"The next page is at {origin}, and a poll stays at {_origin(page_url)}.", transient=False
        )
    return url


def _origin(url: str) -> str:
    parsed = parse_url(url)
    port = "" if parsed.port in (None, 443 if parsed.scheme == "https" else 80) else f":{parsed.port}"
    return f"{parsed.scheme}://{parsed.host}{port}"
