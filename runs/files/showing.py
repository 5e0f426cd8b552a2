"""Stored files as people and the API get them. A secret file is given to nobody."""

import io
from typing import Any

from django.db.models import QuerySet
from django.http import FileResponse

from fluxo.expressions import files
from runs.files.models import StoredFile
from runs.files.store import rows_of
from runs.models import Run

SECRET = "It holds a secret, or comes from a sensitive step."
_MOST_INLINE = 32 * 1024**2
_TOO_MUCH = "The run's files are larger than 32 MB together. Download this one from the run's files."


def files_of(run: Run) -> QuerySet[StoredFile]:
    return StoredFile.objects.filter(run=run.key).defer("content")


def download(name: str, content: bytes) -> FileResponse:
    """Offer the file for saving only: a page that a browser opened would run with the reader's session."""
    return FileResponse(
        io.BytesIO(content),
        as_attachment=True,
        filename=files.one_line(name),
        content_type="application/octet-stream",
    )


def with_contents(run: Run, shown: Any) -> Any:
    """Give the stored files in what is shown of a run their `content_base64`, as far as a response can carry it."""
    room = _MOST_INLINE

    def filled(file: dict[str, Any]) -> dict[str, Any]:
        nonlocal room
        if not files.is_stored(file):
            return file
        rows = rows_of(run.organization_id, file)
        if (row := rows.defer("content").first()) is None:
            return file
        if row.secret or row.size > room:
            return files.with_content(file, None) | {"content_omitted": SECRET if row.secret else _TOO_MUCH}
        room -= row.size
        return files.with_content(file, bytes(row.content))

    return files.replace_files(shown, filled)
