import random
from datetime import datetime, timedelta

from runs.actions.base import StepError
from runs.workflows.steps import Retries

_DEFAULT_COUNT = 3
_LONGEST_PAUSE = 3600


def next_attempt(
    error: StepError, retries: Retries | None, failures: int, first_failure: datetime, now: datetime
) -> datetime | None:
    """Return when to try again, or None to give up: after about 1, 2, 4, … seconds, never before Retry-After."""
    if not error.transient:
        return None
    # Jitter keeps runs that failed together from coming back together.
    pause = timedelta(seconds=min(2 ** min(failures - 1, 12), _LONGEST_PAUSE) * random.uniform(1, 1.25))
    earliest = now + (error.retry_after or timedelta())
    planned = max(now + pause, earliest)
    if retries and retries.during:
        last = first_failure + retries.during
        return min(planned, last) if earliest < last else None
    return planned if failures <= (retries.count or 0 if retries else _DEFAULT_COUNT) else None
