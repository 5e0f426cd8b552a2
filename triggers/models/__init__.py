from triggers.models.activity import Activity
from triggers.models.alarms import Alarm, AlarmKind
from triggers.models.definitions import Route, Trigger, TriggerState
from triggers.models.history import Cause, Event, Outage, Tally, TriggerRun, TriggerRunStatus, Verdict
from triggers.models.memory import Hold, Seen, Subject

__all__ = [
    "Activity",
    "Alarm",
    "AlarmKind",
    "Cause",
    "Event",
    "Hold",
    "Outage",
    "Route",
    "Seen",
    "Subject",
    "Tally",
    "Trigger",
    "TriggerRun",
    "TriggerRunStatus",
    "TriggerState",
    "Verdict",
]
