"""An environment's variables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fluxo.masking import Masker
from fluxo.schema import specs


def credential_named_by(value: Any) -> str | None:
    return str(value["credential"]) if isinstance(value, dict) and list(value) == ["credential"] else None


def credentials_read(settings: specs.Spec, secret_variables: Mapping[str, str]) -> Iterator[str]:
    """Yield the names of the credentials behind the variables that these settings read."""
    if secret_variables:
        read = [each.path[1:2] for _, each in specs.references(settings) if each.starts_at("Env")]
        for variable, credential in secret_variables.items():
            if any(not path or str(path[0]).casefold() == variable.casefold() for path in read):
                yield credential


@dataclass(frozen=True)
class Variables:
    values: dict[str, Any]
    secret_names: dict[str, str]  # variable to credential
    mask: Masker
