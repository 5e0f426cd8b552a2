"""An environment's variables."""

from dataclasses import dataclass
from typing import Any

from fluxo.masking import Masker


def credential_named_by(value: Any) -> str | None:
    return str(value["credential"]) if isinstance(value, dict) and list(value) == ["credential"] else None


@dataclass(frozen=True)
class Variables:
    values: dict[str, Any]
    secret_names: dict[str, str]  # variable to credential
    mask: Masker
