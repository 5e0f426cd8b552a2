"""Whether stored work gets done: beat ticks, every queue has a worker, and every backlog moves."""

import os
import socket
import time
from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from fluxo.db import bulk
from fluxo.work import base, counters, node, periodic, queues
from fluxo.work.models import Counter, Heartbeat

TICK = "tick"
HEARTBEAT_SECONDS = 5.0
DOWN_AFTER = timedelta(seconds=15)
STALLED_AFTER_SECONDS = 60
_MOVED = "moved:"


def _own_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


@transaction.atomic
def report(served: Collection[str]) -> None:
    """Store this worker's heartbeat, and which of its work has moved since the last one."""
    Heartbeat(_own_name(), list(served), list(node.offers), timezone.now()).save()
    own, now = [work for work in base.registry.values() if work.queue in served], int(time.time())
    bulk.insert(
        [Counter(name, now) for name in sorted(_MOVED + work.name for work in own)], skip_existing=True
    )
    counters.put({_MOVED + work.name: now for work in own if work.has_moved})
    for work in own:
        work.has_moved = False


def sign_off() -> None:
    if not node.offers:  # an agent stays listed, with when it was last seen
        Heartbeat.objects.filter(name=_own_name()).delete()


def alive() -> list[Heartbeat]:
    # A heartbeat from the future was stored before the clock was set back, and shows nothing.
    now = timezone.now()
    return list(Heartbeat.objects.filter(seen_at__range=(now - DOWN_AFTER, now + DOWN_AFTER)))


def stalled_queues(among: Collection[str]) -> list[str]:
    """The queues whose claimable work no worker has taken for a minute."""
    moved_at, now = dict(Counter.objects.filter(name__startswith=_MOVED).values_list()), time.time()
    stalled = {
        work.queue
        for work in base.registry.values()
        if work.queue in among
        and abs(now - moved_at.get(_MOVED + work.name, now)) > STALLED_AFTER_SECONDS
        and work.is_due()
    }
    return sorted(stalled)


def stalled_sentence(stalled: list[str]) -> str:
    return f"The work on {', '.join(stalled)} has not moved for {STALLED_AFTER_SECONDS} s."


def problems() -> list[str]:
    """What keeps stored work from being done, in words."""
    beats, found = alive(), []
    if not any(beat.name == TICK for beat in beats):
        found.append("Beat is not running, so nothing fires on a schedule.")
    served = {queue for beat in beats for queue in beat.queues}
    if not served:
        found.append("No worker is running, so runs wait.")
    elif unserved := [queue for queue in queues.ALL if queue not in served]:
        found.append(f"No worker takes {', '.join(unserved)}, so that work waits.")
    if stalled := stalled_queues(served):
        found.append(stalled_sentence(stalled))
    return found


@periodic.prune.add
def forget_gone_workers() -> None:
    Heartbeat.objects.filter(seen_at__lt=timezone.now() - timedelta(days=7)).exclude(name=TICK).delete()
