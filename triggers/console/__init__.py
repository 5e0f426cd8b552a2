"""The console's pages for triggers, their history, and the questions that people ask about them."""

from triggers.console import bulk, channels, history, insight, overview, polling, runs, triggers, workflows  # noqa: F401
