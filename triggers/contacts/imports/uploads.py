"""Imports from the console and the API: the file is stored, and a worker loads it."""

import io
from collections.abc import Callable
from functools import partial
from typing import IO, Any

from django.db import transaction

from fluxo.core.models import Job
from fluxo.schema.problems import Conflict, Refused
from fluxo.work import jobs
from triggers.contacts.channels import KnownChannel
from triggers.contacts.imports.loading import Loader
from triggers.contacts.imports.options import MAX_SIZE, TOO_LARGE, Options
from triggers.contacts.models import IMPORT_QUEUE, Import, ImportPart, ImportStatus

_PART_SIZE = 1024**2


class TooLarge(Refused):
    pass


def new_import(channel: KnownChannel, options: Options, actor: str, name: str = "") -> Import:
    return Import.objects.create(
        organization_id=channel.organization_id,
        channel_id=channel.pk,
        options=options.data(),
        actor=actor[:200],
        name=name,
    )


def upload(record: Import, read: Callable[[int], bytes], announced: int, *, preview: bool) -> None:
    """Store an uploaded file. Each part commits on its own, so that a slow sender holds no lock."""
    try:
        size = 0
        while part := read(_PART_SIZE):
            if (size := size + len(part)) > MAX_SIZE:
                raise TooLarge(TOO_LARGE)
            ImportPart.objects.create(owner=record, content=part)
        if size < announced:  # its last row could pass for a whole one
            raise Refused(f"The upload broke off after {size:,} of {announced:,} bytes.")
    except BaseException:
        record.delete()
        raise
    with transaction.atomic():
        _enqueue(record, preview)


def can_start(record: Import) -> bool:
    return record.status in (ImportStatus.PREVIEWED, ImportStatus.FAILED) and record.parts.exists()


@transaction.atomic
def start(record: Import, options: Options, *, preview: bool) -> None:
    """Start an import after a preview or a failure. It skips the rows that are done."""
    record.refresh_from_db(from_queryset=Import.objects.select_for_update())
    if not can_start(record):
        raise Conflict(f"This import is {record.status}, and cannot be started. Upload the file again.")
    record.options, record.error, record.columns = options.data(), "", None
    _enqueue(record, preview)


def _enqueue(record: Import, preview: bool) -> None:
    record.status = ImportStatus.WAITING
    record.save()
    # A worker takes one import of a channel at a time.
    jobs.enqueue(ImportJob.name, {"import": record.key, "preview": preview}, group=record.channel_id)


class _Parts(io.RawIOBase):
    def __init__(self, record: Import) -> None:
        self._parts, self._last, self._current = record.parts.order_by("pk"), 0, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._current.readinto(buffer)) and (
            part := self._parts.filter(pk__gt=self._last).first()
        ):
            self._last, self._current = part.pk, io.BytesIO(part.content)
            count = self._current.readinto(buffer)
        return count


def _open(record: Import) -> IO[bytes]:
    return io.BufferedReader(_Parts(record))


@jobs.register
class ImportJob(jobs.Handler):
    name, queue = "import", IMPORT_QUEUE

    def run(self, job: Job) -> None:
        record = Import.objects.filter(key=job.payload["import"]).first()
        if record and record.status in (ImportStatus.WAITING, ImportStatus.RUNNING):
            loader = Loader(record, partial(_open, record), partial(jobs.holding, job))
            for _ in loader.run(preview=job.payload["preview"]):
                pass

    def give_up(self, job: Job, reason: str) -> None:
        Import.objects.filter(key=job.payload["import"]).update(status=ImportStatus.FAILED, error=reason)
