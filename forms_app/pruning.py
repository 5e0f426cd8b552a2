from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from fluxo.db import history
from fluxo.work import periodic
from forms_app.models import Approval, Draft, KeptFile, Submission
from runs.models import Run
from triggers.models import Event

_UNSENT_KEPT = timedelta(days=1)


@periodic.prune.add
def prune_forms() -> None:
    old = {"created_at__lt": history.kept_since()}
    event, run = Event.objects.filter(key=OuterRef("event")), Run.objects.filter(key=OuterRef("run"))
    periodic.delete_in_batches(Submission.objects.filter(~Exists(event), **old))
    periodic.delete_in_batches(Approval.objects.filter(~Exists(run), **old))
    expired = {"kept_at__lt": timezone.now() - _UNSENT_KEPT}
    periodic.delete_in_batches(Draft.objects.filter(**expired))
    periodic.delete_in_batches(KeptFile.objects.filter(**expired).only("key"))
