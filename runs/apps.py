from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "runs"

    def ready(self) -> None:
        from runs import children, pruning, unfinished, uses  # noqa: F401
        from runs.actions import celery_task, email, http, log, respond, sql, values, wait  # noqa: F401
        from runs.executor import task  # noqa: F401
        from runs.files import models  # noqa: F401
        from runs.workflows import section  # noqa: F401
