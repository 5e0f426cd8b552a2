"""Values on their way between a database and JSON data."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from fluxo import decoding, jsontext
from fluxo.expressions import files

Bound = None | bool | int | Decimal | str | bytes
_BYTES = "application/octet-stream"


def bound(value: Any) -> Bound:
    """Turn JSON data into what is bound: a file into its bytes, and another map or a list into JSON text."""
    if files.is_file(value):
        return files.inline_content(value)
    plain = jsontext.normalise(value)
    return jsontext.dumps(plain) if isinstance(plain, dict | list) else plain


def read_number(text: str) -> Decimal | str:
    """JSON has no NaN or infinity, so they stay text."""
    return number if (number := Decimal(text)).is_finite() else text


def read_timestamp(text: str) -> str:
    """Return ISO 8601, in UTC if there is a zone. What is no moment, such as `infinity`, stays as it is."""
    try:
        moment = datetime.fromisoformat(text)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat()
    except (ValueError, OverflowError):
        return text


def read_json(text: str) -> Any:
    """JSON that Fluxo would refuse in a body, as for its depth, stays text."""
    try:
        return decoding.read_json(text)
    except (decoding.Unreadable, decoding.Malformed):
        return text


def as_data(row: dict[str, Any], max_file_size: int) -> dict[str, Any]:
    """Return the row as JSON data, in which bytes are a `File` with the column's name."""
    return {column: _with_files(value, column, max_file_size) for column, value in row.items()}


def _with_files(value: Any, name: str, max_size: int) -> Any:
    if isinstance(value, list):
        return [_with_files(element, name, max_size) for element in value]
    if not isinstance(value, bytes):
        return value
    if len(value) <= max_size:
        return files.make_file(name, _BYTES, value)
    omitted = f"It is larger than {max_size:,} bytes."
    return {"name": name, "content_type": _BYTES, "size": len(value), "content_omitted": omitted}
