"""Agents are workers that offer something. A poll with demands waits for one that meets them all."""

from collections.abc import Collection

from django.utils import timezone

from fluxo.core.models import Heartbeat
from fluxo.work.health import DOWN_AFTER


def known() -> list[Heartbeat]:
    """List the agents, the last seen first. A restarted one is listed once, although its process id changed."""
    listed, places = [], set()
    for worker in Heartbeat.objects.order_by("-seen_at"):
        place = (worker.name.rpartition(":")[0], *sorted(worker.offers))
        if worker.offers and (is_online(worker) or place not in places):
            listed.append(worker)
            places.add(place)
    return listed


def is_online(agent: Heartbeat) -> bool:
    return timezone.now() - agent.seen_at < DOWN_AFTER


def missing(demands: Collection[str]) -> str:
    """Return what keeps a poll with these demands waiting; empty if nothing does."""
    if not demands:
        return ""
    offered = [set(agent.offers) for agent in known() if is_online(agent)]
    if any(offers.issuperset(demands) for offers in offered):
        return ""
    if unmet := set(demands).difference(*offered):
        return f"No running agent offers {' or '.join(sorted(unmet))}."
    return f"No single running agent offers all of {', '.join(sorted(demands))}."
