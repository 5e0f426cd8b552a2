"""A run's page gets links to its trigger and its event, which the app `runs` knows nothing of."""

from django.contrib import admin

from fluxo.console.site import site
from runs.console.runs import RunAdmin
from runs.models import Run

site.unregister(Run)


@admin.register(Run, site=site)
class TriggeredRunAdmin(RunAdmin):
    template = "triggers/run.html"
