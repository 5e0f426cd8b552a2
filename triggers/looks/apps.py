from django.apps import AppConfig


class LooksConfig(AppConfig):
    name = "triggers.looks"
