from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "fluxo.core"
    verbose_name = "Organization"

    def ready(self) -> None:
        from fluxo.core import pruning  # noqa: F401
        from fluxo.core.sections import builtin  # noqa: F401
        from fluxo.core.uses import builtin as _  # noqa: F401
        from fluxo.work import health  # noqa: F401
