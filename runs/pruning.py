from fluxo.db import history
from fluxo.db.keys import first_key_at
from fluxo.work import periodic
from runs.files import store
from runs.models import Run


@periodic.prune.add
def prune_runs() -> None:
    cutoff = history.kept_since()
    periodic.delete_in_batches(Run.objects.filter(key__lt=first_key_at(cutoff), finished_at__lt=cutoff))
    periodic.delete_in_batches(store.orphans(before=first_key_at(cutoff)))
