"""Gives each event its verdict, in the same way for every kind.

`decide` is a pure function of a plan, an event and the facts; `fire` loads the facts, calls it, and writes.
"""

from triggers.pipeline.firing import Firing, fire
from triggers.pipeline.items import split
from triggers.pipeline.plans import Plan, plan_named, plan_of
from triggers.spec.events import Actor, Incoming

__all__ = ["Actor", "Firing", "Incoming", "Plan", "fire", "plan_named", "plan_of", "split"]
