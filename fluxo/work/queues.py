"""The queues, and what drains each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fluxo.work.models import Leased

ACTIONS = "action_execute"
WEB_REQUESTS = "web_request_execute"
HELD_RUNS = "scheduled_action_fire"
POLLS = "looks"
HOUSEKEEPING = "housekeeping"
ALL = (
    "attribute_change",
    "attribute_change_realtime",
    "audience_membership_trigger",
    "friend_track_event_trigger",
    "form_submitted_trigger",
    "campaign_click_trigger",
    "scheduled_trigger_fire",
    HELD_RUNS,
    ACTIONS,
    WEB_REQUESTS,
    POLLS,
    HOUSEKEEPING,
)


@dataclass(frozen=True)
class Lane:
    """One queue in one worker."""

    queue: str
    offers: Sequence[str]
    wake: Callable[[], None]


class Drain:
    """Takes one kind of work from a queue. Its lane's thread calls it, and no other."""

    def __init__(self, lane: Lane) -> None:
        self.lane = lane

    def turn(self) -> bool:
        """Do one batch, without waiting for the network. True if there was something to do."""
        raise NotImplementedError

    def in_hand(self) -> int:
        """Work that is going on in other threads."""
        return 0

    def wind_down(self) -> None:
        """Like `turn`, but claiming nothing new."""

    def give_back(self) -> None:
        """The worker stops with work in hand."""


drains: dict[str, list[Callable[[Lane], Drain]]] = {queue: [] for queue in ALL}
# Tables whose waits and leases every worker ends when they are due.
leased_models: list[type[Leased]] = []
