class OutboundError(Exception):
    """No usable answer. The message names the host at most, since the rest of a URL can be a secret."""

    def __init__(self, message: str, *, passing: bool) -> None:
        super().__init__(message)
        self.passing = passing
