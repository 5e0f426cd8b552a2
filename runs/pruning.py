from fluxo.core import history
from fluxo.core.keys import first_key_at
from fluxo.core.work import chores
from runs.models import Run


@chores.prune.add
def prune_runs() -> None:
    cutoff = history.kept_since()
    chores.delete_in_batches(Run.objects.filter(key__lt=first_key_at(cutoff), finished_at__lt=cutoff))
