"""The `email` action. Importing this registers it."""

from runs.actions.email import action  # noqa: F401
