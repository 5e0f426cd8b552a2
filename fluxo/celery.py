"""The Celery app. Its messages only say "look at the database", so losing one costs a second at most."""

from celery import Celery
from django.conf import settings

TICK, SWEEP, PRUNE, WAKE = "fluxo.tick", "fluxo.sweep", "fluxo.prune", "fluxo.wake"
HOUSEKEEPING = "housekeeping"

app = Celery(
    "fluxo", broker=settings.REDIS_URL or "memory://localhost", fixups=[], include=["fluxo.work.tasks"]
)
app.conf.update(
    broker_transport_options={
        # Keeps Fluxo's queues apart from those of the user's own app on the same Redis.
        "global_keyprefix": "fluxo:",
        "socket_connect_timeout": 2,
        "socket_timeout": 5,
    },
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_default_queue=HOUSEKEEPING,
    task_ignore_result=True,
    task_publish_retry=False,
    result_expires=None,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=0,
    worker_redirect_stdouts=False,
    beat_max_loop_interval=1,
    beat_schedule={
        "tick": {"task": TICK, "schedule": 1},
        "sweep": {"task": SWEEP, "schedule": 5},
        "prune": {"task": PRUNE, "schedule": 600},
    },
)
