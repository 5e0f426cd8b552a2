from importlib import import_module
from importlib.metadata import entry_points

from django.apps import AppConfig

# Importing these registers their kinds, sections, tasks and periodic tasks.
_OWN_MODULES = (
    "triggers.monitoring.alarms",
    "triggers.definitions.section",
    "triggers.insight.replay",
    "triggers.oauth",
    "triggers.kinds.files",
    "triggers.kinds.mail",
    "triggers.kinds.timer",
    "triggers.kinds.webhook.kind",
    "triggers.pipeline.holds",
    "triggers.pruning",
    "triggers.scheduler.tick",
)


class TriggersConfig(AppConfig):
    name = "triggers"

    def ready(self) -> None:
        for module in _OWN_MODULES:
            import_module(module)
        for integration in entry_points(group="fluxo.integrations"):
            integration.load()
