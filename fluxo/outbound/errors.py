from fluxo.failures import Failure


class OutboundError(Failure):
    """No usable response. The message names the host at most, since the rest of a URL can be a secret."""
