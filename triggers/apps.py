from importlib import import_module
from importlib.metadata import entry_points

from django.apps import AppConfig
from django.conf import settings
from django.utils.module_loading import import_string

# Importing these registers their credential types, sections, tasks and periodic tasks.
_OWN_MODULES = (
    "triggers.monitoring.activity",
    "triggers.monitoring.alarms",
    "triggers.definitions.section",
    "triggers.definitions.uses",
    "triggers.insight.replay",
    "triggers.oauth",
    "triggers.pipeline.holds",
    "triggers.pipeline.wait_for",
    "triggers.pruning",
    "triggers.scheduler.tick",
    "triggers.testing.spec",
)


class TriggersConfig(AppConfig):
    name = "triggers"

    def ready(self) -> None:
        from triggers.spec.kinds import kinds

        for path in settings.TRIGGER_KINDS:
            kinds.register(import_string(path))
        for module in _OWN_MODULES:
            import_module(module)
        self.load_packages()

    def load_packages(self) -> None:
        for integration in entry_points(group="fluxo.integrations"):
            integration.load()
