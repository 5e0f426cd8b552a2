"""Lists under Needs attention the runs that wait for a trigger that was removed."""

from collections import defaultdict
from collections.abc import Iterator

from django.utils.html import format_html

from fluxo.console import attention, markup
from fluxo.core.models import Organization
from fluxo.core.uses.consequences import counted
from runs.models import Run
from triggers.pipeline import waits

_RUNS_READ = 200


@attention.finders.append
def _stranded(organization: Organization) -> Iterator[attention.Notice]:
    runs = list(waits.maybe_stranded(organization.pk).prefetch_related("version")[:_RUNS_READ])
    by_trigger: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        if found := waits.stranded_at(run):
            by_trigger[found[1]].append(run)
    for slug, own in by_trigger.items():
        count = "At least " * (len(runs) == _RUNS_READ) + counted(len(own), "run")
        said = (
            f"{count} will wait for ever, since the trigger {slug} was removed. Add it again, or cancel them."
        )
        where = format_html("{}{}", markup.link(own[0]), " and others" * (len(own) > 1))
        yield attention.Notice("waiting", where, said, own[0].created_at)
