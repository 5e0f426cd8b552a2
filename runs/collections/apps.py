from django.apps import AppConfig


class CollectionsConfig(AppConfig):
    name = "runs.collections"

    def ready(self) -> None:
        from runs.collections import actions, section, upkeep, uses  # noqa: F401
