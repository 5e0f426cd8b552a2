"""The console's pages for triggers, their history, and the questions that people ask about them."""

from triggers.console import (  # noqa: F401
    bulk,
    channels,
    history,
    insight,
    overview,
    polling,
    runs,
    stranded,
    triggers,
    workflows,
)
