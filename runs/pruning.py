from django.db.models import Exists, OuterRef

from fluxo.core.credentials import rotation, vault
from fluxo.db import history
from fluxo.db.keys import first_key_at
from fluxo.work import periodic
from runs.files import store
from runs.models import Run, Signal, StepRecord, Subscription, TakenEvent

vault.resealers.append(lambda: rotation.reseal_column(StepRecord, "sealed"))


@periodic.prune.add
def prune_runs() -> None:
    cutoff = history.kept_since()
    old = first_key_at(cutoff)
    # A retry of the parent goes on in its child, so a child is kept as long as its parent.
    parent = Run.objects.filter(key=OuterRef("parent_run"))
    periodic.delete_in_batches(Run.objects.filter(~Exists(parent), key__lt=old, finished_at__lt=cutoff))
    # The run goes first, since it could be retried while its records are being removed.
    is_gone = ~Exists(Run.objects.filter(key=OuterRef("run")))
    for model in (StepRecord, Signal, Subscription, TakenEvent):
        periodic.delete_in_batches(model._default_manager.filter(is_gone, run__lt=old))
    periodic.delete_in_batches(store.orphans(before=old))
