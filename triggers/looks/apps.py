from importlib import import_module

from django.apps import AppConfig


class LooksConfig(AppConfig):
    name = "triggers.looks"

    def ready(self) -> None:
        for module in ("triggers.looks.handler", "triggers.looks.metrics", "triggers.kinds.feed.kind"):
            import_module(module)
