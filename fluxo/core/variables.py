"""An environment's variables, and the masking of those that are secret."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, quote_plus

from fluxo import jsontext

MASK = "********"


def credential_named_by(value: Any) -> str | None:
    return str(value["credential"]) if isinstance(value, dict) and list(value) == ["credential"] else None


class Masker:
    """Replaces secrets in text, lists and maps, also in the spellings that a URL or JSON gives them."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = frozenset(filter(None, secrets))
        spellings = {
            spelling
            for secret in self.secrets
            for spelling in (secret, quote(secret, safe=""), quote_plus(secret), jsontext.dumps(secret)[1:-1])
        }
        ordered = sorted(spellings, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, ordered))) if ordered else None

    def plus(self, secrets: Iterable[str]) -> "Masker":
        more = self.secrets.union(secrets)
        return self if more == self.secrets else Masker(more)

    def __call__(self, value: Any) -> Any:
        if self._pattern is None:
            return value
        if isinstance(value, str):
            return self._pattern.sub(MASK, value)
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        return [self(item) for item in value] if isinstance(value, list) else value


@dataclass(frozen=True)
class Variables:
    values: dict[str, Any]
    secret_names: dict[str, str]  # variable to credential
    mask: Masker
