"""The console's pages for what the core owns."""

from fluxo.console.admin import access, credentials, definitions, organizations  # noqa: F401
