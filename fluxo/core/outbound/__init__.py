"""Every connection that a definition can aim goes through here."""

from fluxo.core.outbound.addresses import connect, is_allowed
from fluxo.core.outbound.deadlines import Deadline
from fluxo.core.outbound.errors import OutboundError
from fluxo.core.outbound.http import Answer, host_matches, request

__all__ = ["Answer", "Deadline", "OutboundError", "connect", "host_matches", "is_allowed", "request"]
