"""The console's pages for workflows and runs."""

from runs.console import runs, workflows  # noqa: F401
