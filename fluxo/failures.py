"""The base of errors that say whether trying again can help."""

from datetime import datetime, timedelta


class Failure(Exception):
    """A transient failure is tried again, but not before `retry_after`."""

    transient = False

    def __init__(
        self,
        message: str,
        *,
        transient: bool | None = None,
        retry_after: timedelta | None = None,
        passing: bool | None = None,
    ) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        if (given := passing if transient is None else transient) is not None:
            self.transient = given

    @property
    def passing(self) -> bool:
        """The released name of `transient`."""
        return self.transient

    @passing.setter
    def passing(self, value: bool) -> None:
        self.transient = value


class Postponed(Exception):
    """This is no failure: the work lets go of its worker, and is taken up again at `until`."""

    def __init__(self, message: str, until: datetime) -> None:
        super().__init__(message)
        self.until = until
