"""The request that an `http` step describes, before it is authenticated, and the record that is kept of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import urllib3

from fluxo import jsontext
from fluxo.expressions import Expression, as_text, is_file, parse_template
from fluxo.expressions.files import with_contents
from fluxo.masking import MASK, Masker
from fluxo.outbound.cookies import as_header
from runs.actions.base import StepContext, StepError
from runs.actions.files import read_file

SECRET_HEADERS = ("authorization", "proxy-authorization", "cookie", "set-cookie")
USER_IN_URL = re.compile(r"(?<=://)[^/?#]*@")
_LONGEST_RECORDED_BODY = 64 * 1024


class Body(NamedTuple):
    content_type: str
    content: bytes
    described: bytes | None = None  # the content with a few words in place of each file


@dataclass
class Request:
    method: str
    url: str
    headers: urllib3.HTTPHeaderDict
    cookies: dict[str, str]
    body: Body | None

    @property
    def content(self) -> bytes | None:
        return self.body.content if self.body else None

    def record(self, mask: Masker) -> dict[str, Any]:
        """Return the request as people may see it."""
        headers = dict(self.headers.items()) | ({"Cookie": as_header(self.cookies)} if self.cookies else {})
        return {
            "method": self.method,
            "url": mask(USER_IN_URL.sub("", mask(self.url), count=1)),
            "headers": {
                name: MASK if name.lower() in SECRET_HEADERS else mask(value)
                for name, value in headers.items()
            },
            "body": _recorded(self.body, mask) if self.body else None,
        }


def _recorded(body: Body, mask: Masker) -> str:
    # Masking comes first, since half a secret cannot be recognised.
    text: str = mask((body.described or body.content).decode(errors="replace"))
    if len(text) <= _LONGEST_RECORDED_BODY:
        return text
    return f"{text[:_LONGEST_RECORDED_BODY]}… ({len(body.content):,} bytes in all)"


def request_of(step: StepContext) -> Request:
    settings, url, body = step.settings, _url(step), _body(step)
    headers = urllib3.HTTPHeaderDict({"Idempotency-Key": str(step.idempotency_key)})
    if body:
        headers["Content-Type"] = body.content_type
    headers.update(_texts(step.value(settings.headers)))
    return Request(settings.method_used, url, headers, _cookies(step), body)


def sole_value(template: str) -> Expression | None:
    """Return the reference or expression that is the whole template, if there is one."""
    parts = parse_template(template).parts
    return parts[0] if len(parts) == 1 and isinstance(parts[0], Expression) else None


def url_of(step: StepContext) -> str:
    """Return the step's `url`, without its `query`."""
    settings = step.settings
    return step.text(settings.url) if settings.hosts and sole_value(settings.url) else step.url(settings.url)


def _url(step: StepContext) -> str:
    settings, url = step.settings, url_of(step)
    if settings.query and (
        query := urlencode(_as_texts(_pairs(step.value(settings.query))), quote_via=quote)
    ):
        url = url.partition("#")[0]
        url += ("" if url.endswith(("?", "&")) and "?" in url else "&" if "?" in url else "?") + query
    return url


def _cookies(step: StepContext) -> dict[str, str]:
    given = step.value(step.settings.cookies)
    if not isinstance(given, dict | None):
        raise StepError("`cookies` must be a map of names to values, such as {Steps.login.cookies}.")
    return _texts(given or {})


def _texts(fields: dict[str, Any]) -> dict[str, str]:
    return {name: as_text(value) for name, value in fields.items() if value is not None}


def _as_texts(pairs: Iterator[tuple[str, Any]]) -> list[tuple[str, str]]:
    return [(name, as_text(value)) for name, value in pairs]


def _pairs(fields: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        yield from (
            (name, each) for each in (value if isinstance(value, list) else [value]) if each is not None
        )


def _bracketed(fields: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict | list):
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            yield from _bracketed({f"{name}[{key}]": item for key, item in inner})
        elif value is not None:
            yield name, value


def _body(step: StepContext) -> Body | None:
    settings = step.settings
    if settings.json_body is not None:
        return Body("application/json", jsontext.encode(step.value(settings.json_body)))
    if settings.form is not None:
        pairs = (_bracketed if settings.form_style == "brackets" else _pairs)(step.value(settings.form))
        return Body("application/x-www-form-urlencoded", urlencode(_as_texts(pairs)).encode())
    if settings.multipart is not None:
        return _multipart(step)
    if settings.body is None:
        return None
    if is_file(value := step.compact_value(settings.body)):
        file = read_file(step, value)
        return Body(file.content_type, file.content, str(file).encode())
    return Body("text/plain; charset=utf-8", _text(step, value).encode())


def _text(step: StepContext, value: Any) -> str:
    return as_text(with_contents(value, step.scope.read_file))


def _multipart(step: StepContext) -> Body:
    parts: list[Any] = []
    described: list[Any] = []
    for name, value in _pairs(step.compact_value(step.settings.multipart)):
        file = read_file(step, value) if is_file(value) else None
        parts.append((name, (file.name, file.content, file.content_type) if file else _text(step, value)))
        described.append((name, (file.name, str(file), file.content_type)) if file else parts[-1])
    # A fixed boundary keeps every attempt's bytes the same, as idempotent receivers demand.
    boundary = step.idempotency_key.hex
    content, content_type = urllib3.encode_multipart_formdata(parts, boundary)
    return Body(content_type, content, urllib3.encode_multipart_formdata(described, boundary)[0])
