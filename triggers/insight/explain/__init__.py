"""Answers "why did it fire, or not?" from what is stored, and says so when nothing is."""

from triggers.insight.explain.all_triggers import ask_organization, fallbacks
from triggers.insight.explain.explanation import Explanation
from triggers.insight.explain.one_trigger import ask
from triggers.insight.explain.stories import explain_event

__all__ = ["Explanation", "ask", "ask_organization", "explain_event", "fallbacks"]
