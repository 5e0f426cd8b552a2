"""What `celery -A fluxo` loads: Django first, and then the app."""

import gc
import os

import django

from fluxo.processes import garbage

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fluxo.settings")
gc.disable()  # starting up makes no garbage
django.setup(set_prefix=False)
garbage.collect_seldom()

from fluxo.processes.celery_app import app  # noqa: E402

__all__ = ["app"]
