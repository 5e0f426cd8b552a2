from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "runs"

    def ready(self) -> None:
        from runs import (
            children,  # noqa: F401
            pruning,  # noqa: F401
        )
        from runs.actions import (
            celery_task,  # noqa: F401
            email,  # noqa: F401
            http,  # noqa: F401
            log,  # noqa: F401
            respond,  # noqa: F401
            sql,  # noqa: F401
            values,  # noqa: F401
            wait,  # noqa: F401
        )
        from runs.executor import task  # noqa: F401
        from runs.files import models  # noqa: F401
        from runs.workflows import section  # noqa: F401
