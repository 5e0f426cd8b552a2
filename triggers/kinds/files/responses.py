from typing import TypeVar

import msgspec

from fluxo.outbound import Response
from triggers.polling.source import PollFailed

T = TypeVar("T")


def read(response: Response, shape: type[T], service: str) -> T:
    """Parse a response, and fail on another shape: taken for an empty listing, it would delete everything."""
    try:
        return msgspec.json.decode(response.body, type=shape, strict=False)
    except msgspec.DecodeError as error:
        raise PollFailed(f"The response of {service} cannot be read: {error}.") from None
