from typing import TypeVar

import msgspec

from fluxo.outbound import Response
from triggers.polling.source import PollFailed

T = TypeVar("T")


def read(response: Response, shape: type[T], service: str) -> T:
    """A response of another shape is a failure: taken for an empty listing, it would delete everything."""
    try:
        return msgspec.json.decode(response.body, type=shape, strict=False)
    except msgspec.DecodeError as error:
        raise PollFailed(f"The response of {service} cannot be read: {error}.") from None
