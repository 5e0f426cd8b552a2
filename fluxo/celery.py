"""What `celery -A fluxo` loads: Django first, and then the app."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fluxo.settings")
django.setup(set_prefix=False)

from fluxo.processes.celery_app import app  # noqa: E402

__all__ = ["app"]
