from importlib import import_module

from django.apps import AppConfig


class LooksConfig(AppConfig):
    name = "triggers.looks"

    def ready(self) -> None:
        import_module("triggers.looks.poller")
