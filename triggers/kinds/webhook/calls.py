"""A call as it came in, and the record that is kept of it, which holds no secret."""

import base64
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, urlencode

from django.conf import settings
from django.http import HttpRequest

from fluxo import jsontext
from fluxo.masking import MASK, Masker

# Of a call that proved nothing, only this much is kept: anyone can send one.
_KEPT_OF_STRANGERS = 16 * 1024
_KEPT_HEADERS, _KEPT_QUERY, _KEPT_VALUE = 4096, 2048, 500
_ADDED_LATER = 128  # the signature's result
# A shorter secret could occur in data by chance, and masking it there would change the data.
_UNMISTAKABLE = 12
_SECRET_NAME = re.compile(
    r"token|secret|passw|api.?key|cookie|credential|signature|authoriz|authentic|hmac|jwt|assertion|session"
    r"|(?<![a-z])(?:key|auth|pass|pwd|sig)(?![a-z])|(?:access|auth|private|subscription|webhook)key"
)
# Proxies repeat the URL in headers such as Referer and X-Original-Uri.
_QUERY_PART = re.compile(r"([?&])([^?&=\s]+)=([^&\s]*)")
_UNPREFIXED = {"CONTENT_TYPE": "content-type", "CONTENT_LENGTH": "content-length"}
# The server mixes its own environment into each request's, where HTTP_PROXY would pass for a header.
_INHERITED = frozenset(os.environ)


@dataclass(slots=True)
class Call:
    method: str
    headers: dict[str, str]  # names in lower case
    query: str = ""  # as sent
    body: bytes = b""
    url: str = ""  # as the caller knows it, without the query
    data_query: str | None = None  # once masked: the query with its values intact, which is the data of a GET
    was_decompressed: bool = False

    @classmethod
    def of(cls, request: HttpRequest) -> "Call":
        sent = request.META
        headers = {
            name[5:].lower().replace("_", "-"): value
            for name, value in sent.items()
            if name.startswith("HTTP_") and name not in _INHERITED
        }
        headers.update((name, sent[key]) for key, name in _UNPREFIXED.items() if sent.get(key))
        url = settings.FLUXO_PUBLIC_URL + request.path
        return cls(request.method or "", headers, sent.get("QUERY_STRING", ""), url=url)

    @classmethod
    def recorded(cls, received: dict[str, Any]) -> "Call":
        exact = received.get("body_base64")
        body = base64.b64decode(exact) if exact else received["body"].encode()
        query, decompressed = urlencode(received["query"], doseq=True), "decompressed" in received
        return cls(received["method"], received["headers"], query, body, was_decompressed=decompressed)

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def encoding(self) -> str:
        return self.headers.get("content-encoding", "").strip().lower()

    @property
    def is_compressed(self) -> bool:
        return not self.was_decompressed and self.encoding in ("gzip", "x-gzip")

    def parameter(self, name: str) -> str | None:
        return next(
            (value for key, value in parse_qsl(self.query, keep_blank_values=True) if key == name), None
        )

    def parameters(self) -> dict[str, Any]:
        """Return the query; a name that is repeated has a list."""
        found: dict[str, list[str]] = {}
        for name, value in parse_qsl(self.query, keep_blank_values=True) if self.query else ():
            found.setdefault(name, []).append(value)
        return {name: values if len(values) > 1 else values[0] for name, values in found.items()}

    def record(self) -> dict[str, Any]:
        """Return what the trigger run stores of a call, which must be masked already."""
        record = {
            "method": self.method,
            "headers": self.headers,
            "query": self.parameters(),
            "content_type": self.headers.get("content-type"),
            "size": len(self.body),
        }
        if self.was_decompressed:
            record["decompressed"] = True
        try:
            return record | {"body": self.body.decode()}
        except UnicodeDecodeError:
            # The text is for people and for searching; a replay needs the bytes.
            exact = base64.b64encode(self.body).decode()
            return record | {"body": self.body.decode(errors="replace"), "body_base64": exact}


def _start_of(text: str, room: int) -> str:
    """Return the start of the text that takes at most this many bytes as JSON."""
    text = text[:room]
    while (size := len(jsontext.encode(text)) - 2) > room:
        text = text[: len(text) * room // size]
    return text


def _as_many_as_fit(fields: dict[str, Any], room: int) -> dict[str, Any]:
    """Cut long values, and keep the shortest fields first, so that padding pushes out no id."""
    cut = {name: value[:_KEPT_VALUE] for name, value in fields.items()}
    sizes = {name: len(jsontext.encode([name, value])) for name, value in cut.items()}
    kept = {name for name in sorted(sizes, key=sizes.__getitem__) if (room := room - sizes[name]) >= 0}
    return {name: value for name, value in cut.items() if name in kept}


@lru_cache(maxsize=1024)
def _names_a_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", name).lower()
    return "idempotency" not in words and bool(_SECRET_NAME.search(words))


class Masking:
    """Masks what is named like a secret, and the webhook's own secrets wherever they are."""

    def __init__(self, secrets: Iterable[str], signature_header: str = "") -> None:
        self._secrets, self._signature_header = frozenset(secrets), signature_header
        self._mask = Masker(secret for secret in self._secrets if len(secret) >= _UNMISTAKABLE)

    def __call__(self, call: Call) -> Call:
        body = self._mask.text(call.body.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        headers = {name: self._header(name, value) for name, value in call.headers.items()}
        if not call.query:
            return Call(call.method, headers, "", body, call.url, was_decompressed=call.was_decompressed)
        pairs = [(self._text(name), self._text(value)) for name, value in parse_qsl(call.query, True)]
        query = urlencode([(name, MASK if _names_a_secret(name[:100]) else value) for name, value in pairs])
        return replace(call, headers=headers, body=body, query=query, data_query=urlencode(pairs))

    def excerpt(self, call: Call) -> dict[str, Any]:
        """Return the record of a call that proved nothing, cut to size."""
        # More is masked than is kept, so that the cut leaves no half of a secret.
        masked = self(replace(call, body=call.body[: 2 * _KEPT_OF_STRANGERS]))
        headers = _as_many_as_fit(masked.headers, _KEPT_HEADERS)
        record = {
            "method": call.method[:20],
            "headers": headers,
            "query": _as_many_as_fit(masked.parameters(), _KEPT_QUERY),
            "content_type": headers.get("content-type"),
            "size": len(call.body),
        }
        room = _KEPT_OF_STRANGERS - _ADDED_LATER - len(jsontext.encode(record))
        return record | {"body": _start_of(masked.body.decode(errors="replace"), room)}

    def _header(self, name: str, value: str) -> str:
        if name == self._signature_header or _names_a_secret(name):
            return MASK
        if "?" in value:
            value = _QUERY_PART.sub(
                lambda part: f"{part[1]}{part[2]}={MASK}" if _names_a_secret(part[2][:100]) else part[0],
                value,
            )
        return self._text(value)

    def _text(self, text: str) -> str:
        return MASK if text in self._secrets else self._mask.text(text)
