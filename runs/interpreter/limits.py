"""What keeps one run from taking a worker's time and memory."""

from typing import Any

from fluxo import jsontext
from fluxo.decoding import is_too_deep
from fluxo.schema.specs import write_size
from runs.actions.base import StepError

MAX_STEPS = 100_000
MAX_HELD_BYTES = 256 * 1024**2  # of all results that later steps read
MAX_RESULT_BYTES = 128 * 1024**2
MAX_RESULT_DEPTH = 100


def storable(value: Any, what: str) -> Any:
    """Return the value as it reads back from storage, or raise `StepError` if it is past a limit."""
    too_deep = StepError(f"{what} is nested more than {MAX_RESULT_DEPTH} deep.")
    try:
        encoded = jsontext.encode(value)
    except RecursionError:
        raise too_deep from None
    if len(encoded) > MAX_RESULT_BYTES:
        raise StepError(f"{what} is larger than {write_size(MAX_RESULT_BYTES)}.")
    if encoded.count(b"[") + encoded.count(b"{") > MAX_RESULT_DEPTH and is_too_deep(value, MAX_RESULT_DEPTH):
        raise too_deep
    return jsontext.loads(encoded)
