from importlib import import_module

from django.apps import AppConfig


class PollingConfig(AppConfig):
    name = "triggers.polling"
    label = "looks"  # the released label, which the tables carry

    def ready(self) -> None:
        for module in ("triggers.polling.handler", "triggers.polling.metrics", "triggers.polling.restarts"):
            import_module(module)
