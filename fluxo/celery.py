"""What `celery -A fluxo` loads: Django, the tasks, and Fluxo's additions to the worker and to beat."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fluxo.settings")
django.setup(set_prefix=False)

from fluxo.processes import beat, worker  # noqa: E402
from fluxo.work import tasks  # noqa: E402, F401
from fluxo.work.broker import app  # noqa: E402

app.steps["worker"].add(worker.SafetyNet)
app.conf.update(beat_scheduler=f"{beat.__name__}:Scheduler", beat_schedule=beat.SCHEDULE)

__all__ = ["app"]
