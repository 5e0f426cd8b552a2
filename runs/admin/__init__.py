"""The console's pages for workflows and runs."""

from runs.admin import runs, workflows  # noqa: F401
