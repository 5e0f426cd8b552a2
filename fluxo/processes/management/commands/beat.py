from typing import Any

from fluxo.core.management.base import FluxoCommand


class Command(FluxoCommand):
    help = "Fire schedules, like `celery -A fluxo beat`. Any number of beats can share a database."
    needs_database = False

    def handle(self, **options: Any) -> None:
        from fluxo.processes.celery_app import app

        app.Beat(quiet=True, redirect_stdouts=False).run()
