from django.apps import AppConfig


class PeopleConfig(AppConfig):
    name = "fluxo.people"

    def ready(self) -> None:
        from fluxo.people import pruning, second_factor  # noqa: F401
