from importlib import import_module

from django.apps import AppConfig

# Importing these registers their sections, actions, tasks and periodic tasks.
_OWN_MODULES = (
    "triggers.contacts.actions",
    "triggers.contacts.channels",
    "triggers.contacts.imports.uploads",
    "triggers.contacts.line",
    "triggers.contacts.links",
    "triggers.contacts.upkeep",
    "triggers.contacts.uses",
    "triggers.contacts.rules.evaluation",
)


class ContactsConfig(AppConfig):
    name = "triggers.contacts"

    def ready(self) -> None:
        for module in _OWN_MODULES:
            import_module(module)
