"""Every connection that a definition can aim goes through here."""

from fluxo.outbound.addresses import connect, is_allowed
from fluxo.outbound.deadlines import Deadline
from fluxo.outbound.errors import OutboundError
from fluxo.outbound.http import Response, host_matches, request

__all__ = ["Deadline", "OutboundError", "Response", "connect", "host_matches", "is_allowed", "request"]
