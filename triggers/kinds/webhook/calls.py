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

from fluxo.masking import MASK, Masker

# Of a call that proved nothing, only this much is kept: anyone can send one.
KEPT_OF_STRANGERS = 16 * 1024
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
        return cls(received["method"], received["headers"], urlencode(received["query"], doseq=True), body)

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    def parameters(self) -> dict[str, Any]:
        """Return the query; a name that is repeated has a list."""
        found: dict[str, list[str]] = {}
        for name, value in parse_qsl(self.query, keep_blank_values=True) if self.query else ():
            found.setdefault(name, []).append(value)
        return {name: values if len(values) > 1 else values[0] for name, values in found.items()}

    def record(self, longest: int | None = None) -> dict[str, Any]:
        """Return what the trigger run stores of a call, which must be masked already."""
        body = self.body[:longest]
        record = {
            "method": self.method,
            "headers": self.headers,
            "query": self.parameters(),
            "content_type": self.headers.get("content-type"),
            "size": len(self.body),
        }
        try:
            return record | {"body": body.decode()}
        except UnicodeDecodeError:
            # The text is for people and for searching; a replay needs the bytes.
            exact = {} if longest else {"body_base64": base64.b64encode(body).decode()}
            return record | {"body": body.decode(errors="replace")} | exact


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
        body = self._mask(call.body.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        headers = {name: self._header(name, value) for name, value in call.headers.items()}
        return replace(call, headers=headers, query=call.query and self._query(call.query), body=body)

    def _header(self, name: str, value: str) -> str:
        if name == self._signature_header or _names_a_secret(name):
            return MASK
        if "?" in value:
            value = _QUERY_PART.sub(
                lambda part: f"{part[1]}{part[2]}={MASK}" if _names_a_secret(part[2][:100]) else part[0],
                value,
            )
        return self._text(value)

    def _query(self, query: str) -> str:
        pairs = parse_qsl(query, keep_blank_values=True)
        return urlencode(
            [
                (self._text(name), MASK if _names_a_secret(name[:100]) else self._text(value))
                for name, value in pairs
            ]
        )

    def _text(self, text: str) -> str:
        return MASK if text in self._secrets else str(self._mask(text))
