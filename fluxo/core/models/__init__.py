from fluxo.core.models.access import ApiToken, Group, Member, Role
from fluxo.core.models.credentials import Grant, Pace, Turn
from fluxo.core.models.definitions import Change, Credential, DataType, Definition, Environment, Organization
from fluxo.core.models.receipts import Receipt
from fluxo.db.payloads import Payload
from fluxo.work.models import Counter, Heartbeat, Job, Leased

__all__ = [
    "ApiToken",
    "Change",
    "Counter",
    "Credential",
    "DataType",
    "Definition",
    "Environment",
    "Grant",
    "Group",
    "Heartbeat",
    "Job",
    "Leased",
    "Member",
    "Organization",
    "Pace",
    "Payload",
    "Receipt",
    "Role",
    "Turn",
]
