"""The console's pages for what the core owns."""

from fluxo.core.admin import access, credentials, definitions, organizations  # noqa: F401
