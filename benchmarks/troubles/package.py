"""A Django app that adds an action which calls `sys.exit()`."""

import sys

from django.apps import AppConfig


class BadPackage(AppConfig):
    name = "benchmarks.troubles"

    def ready(self):
        from triggers import sdk

        @sdk.register
        class Exit(sdk.Action):
            name, label, Settings = "exit", "Exit", sdk.Spec

            def execute(self, step):
                sys.exit(3)
