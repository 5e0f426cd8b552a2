"""A `File` as a value: a map with `name`, `content_type`, `size` and its content."""

import base64
from collections.abc import Mapping
from typing import Any

from fluxo.expressions.errors import EvaluationError


def is_file(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "name" in value
        and ("content_base64" in value or "content_omitted" in value)
    )


def make_file(name: str, content_type: str, content: bytes) -> dict[str, Any]:
    encoded = base64.b64encode(content).decode()
    return {"name": name, "content_type": content_type, "size": len(content), "content_base64": encoded}


def inline_content(file: Mapping[str, Any]) -> bytes:
    """The bytes of a file that holds them itself."""
    if file.get("content_base64") is None:
        why = str(file.get("content_omitted") or "it was left out").rstrip(".")
        raise EvaluationError(f"the content of the file is not there ({why})")
    try:
        return base64.b64decode(file["content_base64"])
    except (ValueError, TypeError):
        raise EvaluationError("the content of the file is not base64") from None
