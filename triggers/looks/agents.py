"""Agents are workers that offer something. A look with demands waits for one that meets them all."""

from collections.abc import Collection
from datetime import timedelta

from django.utils import timezone

from fluxo.core.models import Heartbeat

GONE_AFTER = timedelta(seconds=20)


def known() -> list[Heartbeat]:
    """The last seen first."""
    return [worker for worker in Heartbeat.objects.order_by("-seen_at") if worker.offers]


def is_online(agent: Heartbeat) -> bool:
    return timezone.now() - agent.seen_at < GONE_AFTER


def missing(demands: Collection[str]) -> str:
    """What keeps a look with these demands waiting; empty if nothing does."""
    if not demands:
        return ""
    offered = [set(agent.offers) for agent in known() if is_online(agent)]
    if any(offers.issuperset(demands) for offers in offered):
        return ""
    if unmet := set(demands).difference(*offered):
        return f"No running agent offers {' or '.join(sorted(unmet))}."
    return f"No single running agent offers all of {', '.join(sorted(demands))}."
