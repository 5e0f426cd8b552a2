"""What expressions can see, in the pipeline and in steps alike."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from fluxo.core.catalog import Catalog
from fluxo.expressions import Scope
from runs.files.store import Reader

# Set by the layer that knows contacts: (organization id, channel, contact id, campaign) to a URL.
campaign_links: list[Callable[[int, str, str, str], str]] = []


def make_scope(
    catalog: Catalog, environment: str, context: dict[str, Any], now: datetime, values: dict[str, Any]
) -> Scope:
    """Return `context` is what a run freezes.

    Item, Event, Contact, and the `zone`, `channel` and `chain` it came with.
    """
    variables, contact = catalog.variables(environment), context.get("Contact")
    link = None
    if contact and context.get("channel") and campaign_links:
        link = partial(campaign_links[0], catalog.organization.pk, context["channel"], contact["id"])
    roots = {
        "Item": context.get("Item"),
        "Event": context.get("Event"),
        "Contact": contact,
        "Env": variables.values,
    }
    return Scope(
        values | roots, now, ZoneInfo(context["zone"]), link, variables.mask, Reader(catalog.organization.pk)
    )
