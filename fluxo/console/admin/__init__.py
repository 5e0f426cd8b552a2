"""The console's pages for what the core owns."""

from fluxo.console.admin import access, accounts, changes, credentials, definitions, members, organizations  # noqa: F401
