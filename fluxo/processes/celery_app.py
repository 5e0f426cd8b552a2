"""The Celery app with its tasks, and with Fluxo's additions to the worker and to beat."""

from fluxo.processes import beat, worker
from fluxo.work import tasks  # noqa: F401
from fluxo.work.broker import app

app.steps["worker"].add(worker.SafetyNet)
app.conf.update(beat_scheduler=f"{beat.__name__}:Scheduler", beat_schedule=beat.SCHEDULE)

__all__ = ["app"]
