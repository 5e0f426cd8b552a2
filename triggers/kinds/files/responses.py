from typing import TypeVar

import msgspec

from fluxo.outbound import Answer
from triggers.polling.source import LookFailed

T = TypeVar("T")


def read(answer: Answer, shape: type[T], service: str) -> T:
    """An answer of another shape is a failure: taken for an empty listing, it would delete everything."""
    try:
        return msgspec.json.decode(answer.body, type=shape, strict=False)
    except msgspec.DecodeError as error:
        raise LookFailed(f"The answer of {service} cannot be read: {error}.") from None
