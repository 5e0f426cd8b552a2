"""What a failed poll says, and how long the next one waits."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import TypeVar

from fluxo import db
from fluxo.core.credentials.vault import CredentialError
from fluxo.failures import Postponed
from fluxo.masking import Masker
from fluxo.outbound import Deadline, OutboundError
from fluxo.work.jobs import LeaseLost
from triggers.models import TriggerState
from triggers.pipeline import Plan
from triggers.polling.source import PartlyFailed, PollFailed, Reconnect

T = TypeVar("T")
_LONGEST_BACKOFF = timedelta(hours=1)
_LONGEST_RETRY_AFTER = timedelta(days=1)


@contextmanager
def worded(deadline: Deadline) -> Iterator[None]:
    """Turn every expected failure of a source into a `PollFailed`."""
    try:
        yield
    except (LeaseLost, Postponed, *db.UNAVAILABLE):
        raise
    except Exception as error:
        # A socket that the deadline shut raises whatever the library that was reading it makes of that.
        if deadline.passed:
            raise out_of_time(deadline) from None
        if isinstance(error, OutboundError | CredentialError):
            raise PollFailed(str(error), transient=getattr(error, "transient", False)) from None
        raise


def out_of_time(deadline: Deadline) -> PollFailed:
    return PollFailed(f"The poll did not end within {deadline.seconds:g} s.")


def masked(plan: Plan, text: T) -> T:
    with suppress(CredentialError):
        text = plan.catalog.variables(plan.spec.environment).mask(text)
    with suppress(CredentialError):
        text = Masker(plan.credential().secrets)(text)
    return text


def sentence(plan: Plan, failure: PollFailed) -> str:
    text = masked(plan, str(failure))
    if isinstance(failure, Reconnect) and "reconnect" not in text.lower():
        return f'{text} Reconnect the credential "{plan.spec.credential}".'
    return text


def pause_after(failure: PollFailed, failures: int, interval: timedelta) -> timedelta:
    """Return the backoff. One failure skips no time of the schedule, the second one, the third three, and so on."""
    if isinstance(failure, PartlyFailed):
        failures = 1  # the parts that are in reach should not wait longer for it
    backoff = (
        min(interval, _LONGEST_BACKOFF) * (2 ** min(failures - 1, 12) - 0.5) if failures > 1 else timedelta()
    )
    asked = failure.retry_after or timedelta()
    return max(min(backoff, _LONGEST_BACKOFF), min(asked, _LONGEST_RETRY_AFTER))


def interval(plan: Plan, state: TriggerState, around: datetime) -> timedelta:
    """Return how far apart the schedule's times are."""
    if not (plan.spec.schedule and state.schedule_set_at):
        return timedelta()
    times = list(islice(plan.spec.schedule.times_after(around, plan.zone, state.schedule_set_at), 2))
    return times[-1] - times[0] if times else timedelta()


def is_about_all_items(error: Exception) -> bool:
    """Return whether a failure to load one item says nothing about that item."""
    return isinstance(error, Reconnect | CredentialError) or getattr(error, "retry_after", None) is not None
