"""Add recipe."""

from triggers.recipes.console import views  # noqa: F401
