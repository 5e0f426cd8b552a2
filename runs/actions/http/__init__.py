"""The `http` action. Importing this registers it."""

from runs.actions.http import action  # noqa: F401
