"""A credential's `rate`, over all workers.

The database holds when the latest `times` turns began, and a turn may begin once the oldest of them is `per` old.
That rule alone keeps the rate. Whoever comes too early is told when to come back, and each is told a later turn
than the one before, so that a long backlog does not come back all at once. That time reserves nothing, so a run
that is cancelled meanwhile leaves nothing to clean up.
"""

import time
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from fluxo import db
from fluxo.core.credentials.types import Credential
from fluxo.core.models import Pace, Turn
from fluxo.failures import Postponed
from fluxo.outbound import Deadline, OutboundError
from fluxo.schema.specs import Rate, write_duration

# Requests take different times to arrive, and the receiver counts them then.
_MARGIN = timedelta(milliseconds=60)
# A wait this short costs less than putting the work away and taking it up again.
_WAITED_IN_PLACE = timedelta(milliseconds=500)
# Nobody is sent further behind the next free turn, so a higher rate or a cancelled backlog shows within this time.
_HORIZON = timedelta(minutes=10)


def take_turn(credential: Credential) -> None:
    """Return when the credential may be used once, or raise `Postponed`. Call it outside a transaction."""
    if (rate := credential.rate) and (later := _try_turn(credential, rate, will_return=True)):
        raise Postponed(f"Waiting for {_words(credential, rate)}.", later)


def wait_for_turn(credential: Credential) -> None:
    """Take a turn for work that cannot be put away, waiting as long as the current deadline allows."""
    while (rate := credential.rate) and (later := _try_turn(credential, rate, will_return=False)):
        wait, deadline = later - timezone.now(), Deadline.current()
        if deadline is None or wait.total_seconds() >= deadline.remaining:
            message = f"No request is left in time under {_words(credential, rate)}."
            raise OutboundError(message, transient=True, retry_after=wait)
        _sleep_until(later)


def _try_turn(credential: Credential, rate: Rate, *, will_return: bool) -> datetime | None:
    """Take a turn and wait for it if it is near. Else tell when to try again."""
    with transaction.atomic():
        pace, _ = Pace.objects.select_for_update().get_or_create(credential_id=credential.row_id)
        now = timezone.now()
        at = _free_at(pace, rate, 0, now)
        if is_near := at <= now + _WAITED_IN_PLACE:
            _begin(pace, rate, at := max(now, at + _MARGIN))
        elif will_return:
            at = _promise(pace, rate, at, now)
        pace.save(force_update=True)
    db.release()
    if not is_near:
        return at
    _sleep_until(at)
    return None


def _sleep_until(moment: datetime) -> None:
    time.sleep(max(0.0, (moment - timezone.now()).total_seconds()))


def _words(credential: Credential, rate: Rate) -> str:
    return f'the rate of the credential "{credential.slug}", {rate.times:,} per {write_duration(rate.per)}'


def _free_at(pace: Pace, rate: Rate, ahead: int, now: datetime) -> datetime:
    """Tell when a turn can begin that has `ahead` others before it, if each of them begins in time."""
    periods, place = divmod(ahead, rate.times)
    turns = Turn.objects.filter(pace=pace)
    began = turns.filter(number=pace.taken - rate.times + place).values_list("at", flat=True).first()
    if began is None:
        began = now - rate.per - _MARGIN
    elif began > now + 10 * _WAITED_IN_PLACE:  # the clock was set back
        turns.filter(at__gt=now).update(at=(began := now))
    return began + rate.per + periods * (rate.per + _MARGIN)


def _begin(pace: Pace, rate: Rate, at: datetime) -> None:
    Turn.objects.filter(pace=pace, number__lte=pace.taken - rate.times).delete()
    Turn.objects.create(pace=pace, number=pace.taken, at=at)
    pace.taken += 1


def _promise(pace: Pace, rate: Rate, free_at: datetime, now: datetime) -> datetime:
    others_wait = pace.promised_until is not None and pace.promised_until > now
    ahead = max(0, pace.promised - pace.taken) if others_wait else 0
    at = max(free_at, _free_at(pace, rate, ahead, now))
    if at > free_at + _HORIZON:
        ahead, at = 0, free_at
    pace.promised, pace.promised_until = pace.taken + ahead + 1, at
    return at
