from django.apps import AppConfig


class FormsConfig(AppConfig):
    name = "forms_app"
    verbose_name = "Forms"

    def ready(self) -> None:
        from forms_app import pruning, uses  # noqa: F401
        from forms_app.approvals import action  # noqa: F401
