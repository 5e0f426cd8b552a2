"""Moving the content of files out of results, and reading it back."""

import base64
import hmac
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet
from django.utils.crypto import salted_hmac

from fluxo import db, jsontext
from fluxo.core.credentials import vault
from fluxo.expressions import EvaluationError, files
from fluxo.masking import MASK, Masker
from runs.files.models import StoredFile
from runs.models import Run

# Content is searched for secrets in overlapping windows, since a search needs several times their size.
_WINDOW, _OVERLAP = 1024**2, 16 * 1024


def rows_of(organization_id: int, file: Mapping[str, Any]) -> QuerySet[StoredFile]:
    """Select the rows that hold a stored file. Data can claim any key, so the organization is part of it."""
    return StoredFile.objects.filter(organization_id=organization_id, content_key=file[files.CONTENT_KEY])


def content_of(row: StoredFile) -> bytes:
    content = bytes(row.content)
    return base64.b64decode(vault.unseal(content.decode())) if row.secret else content


class Reader:
    """Gives the steps and expressions of one organization the bytes of a `File`."""

    def __init__(self, organization_id: int) -> None:
        self.organization_id = organization_id
        self.read_a_secret = False
        self.on_secret: Callable[[bytes], None] = lambda content: None

    def __call__(self, file: Mapping[str, Any]) -> bytes:
        if not files.is_stored(file):
            return files.inline_content(file)
        try:
            row = rows_of(self.organization_id, file).first()
        finally:
            db.release()  # a step may go on to wait for the network
        if row is None:
            raise EvaluationError("the content of the file is not there (no run of this organization has it)")
        content = content_of(row)
        if row.secret:
            self.read_a_secret = True
            self.on_secret(content)
        return content


def stored_apart(value: Any, run: Run, step: str, mask: Masker, *, secret: bool = False) -> Any:
    """Store each file in `value` for the run, and return the value with keys in place of their content."""

    def store(file: dict[str, Any]) -> dict[str, Any]:
        reader, name = Reader(run.organization_id), MASK if secret else mask(str(file["name"]))
        if files.is_stored(file):
            own = rows_of(run.organization_id, file).filter(run=run.key, name=name)
            if (own.filter(secret=True) if secret else own).exists():
                return file
        try:
            content = reader(file)
        except EvaluationError:  # it was left out, or is data that only looks like a file
            return file
        if not files.is_stored(file) and base64.b64encode(content).decode() != file["content_base64"]:
            return file  # which would not read back as it was written
        is_made_of_a_secret = reader.read_a_secret or file.get(files.CONTENT) in mask.secrets
        row = StoredFile(
            organization_id=run.organization_id,
            run=run.key,
            step=step,
            name=name,
            content_type=mask(files.content_type_of(file)),
            secret=secret or is_made_of_a_secret or _holds_secret(content, mask),
        )
        return files.with_key(file, _save(row, content))

    return files.replace_files(value, store)


def _holds_secret(content: bytes, mask: Masker) -> bool:
    return bool(mask.secrets) and any(
        mask.holds_secret(content[start : start + _WINDOW + _OVERLAP].decode(errors="replace"))
        for start in range(0, len(content), _WINDOW)
    )


def _save(row: StoredFile, content: bytes) -> UUID:
    """The key follows from the file, so a step that is repeated stores nothing new. Nobody else can work it out."""
    about = jsontext.encode([row.organization_id, row.name, row.content_type, row.secret])
    row.content_key = UUID(
        bytes=hmac.digest(salted_hmac("fluxo file", about).digest(), content, "sha256")[:16]
    )
    row.size, row.content = len(content), vault.seal(content).encode() if row.secret else content
    StoredFile.objects.bulk_create([row], ignore_conflicts=True)
    return row.content_key


def reseal_files() -> None:
    """Encrypt every secret file again under the current key."""
    for key in list(StoredFile.objects.filter(secret=True).values_list("pk", flat=True)):
        with suppress(StoredFile.DoesNotExist):  # it was pruned meanwhile
            sealed = vault.seal(content_of(StoredFile.objects.get(pk=key)))
            StoredFile.objects.filter(pk=key).update(content=sealed.encode())


vault.resealers.append(reseal_files)


def orphans(before: UUID) -> QuerySet[StoredFile]:
    """Select the files of runs that have been pruned."""
    return StoredFile.objects.filter(~Exists(Run.objects.filter(key=OuterRef("run"))), run__lt=before)
