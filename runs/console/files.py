"""The files on a run's page: those that it was started with, and those that its steps made."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.http import FileResponse, Http404

from fluxo.expressions import EvaluationError, files
from runs.files.models import StoredFile
from runs.files.showing import download, files_of
from runs.models import Run

_MOST_LISTED = 200


def _given(run: Run) -> list[dict[str, Any]]:
    return [file for file in files.files_in(run.parameters) if file.get("content_base64") is not None]


def listed(run: Run) -> dict[str, Any]:
    """Return the context of the template `runs/files.html`."""
    given = [{"key": n, "name": file["name"], "size": file.get("size")} for n, file in enumerate(_given(run))]
    found = [*given, *files_of(run).order_by("key")[: _MOST_LISTED + 1]]
    return {"files": found[:_MOST_LISTED], "more_files": len(found) > _MOST_LISTED}


def download_of(run: Run, file: UUID | int) -> FileResponse:
    """Respond with the stored file that has this key, or the file at this position in the parameters."""
    with suppress(StoredFile.DoesNotExist, IndexError, EvaluationError):
        if isinstance(file, int):
            given = _given(run)[file]
            return download(str(given["name"]), files.inline_content(given))
        row = files_of(run).get(key=file, secret=False)
        return download(row.name, bytes(row.content))
    raise Http404
