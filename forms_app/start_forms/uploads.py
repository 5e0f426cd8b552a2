"""Keeps the files of a form that had errors, so that nobody has to pick them again."""

import base64
from typing import Any
from uuid import UUID

from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import HttpRequest
from django.utils import timezone
from django.utils.datastructures import MultiValueDict

from fluxo.db.keys import digest
from forms_app.models import KeptFile
from forms_app.start_forms.form import StartForm

_KEPT = "fluxo.kept."


def files_of(request: HttpRequest, user: Any) -> MultiValueDict[str, Any]:
    """Return what was uploaded now, and for the other fields what was kept."""
    files: MultiValueDict[str, Any] = request.FILES.copy()
    for field in request.POST:
        name = field.removeprefix(_KEPT)
        if name != field and name not in files and (kept := _kept(user, str(request.POST[field]))):
            files[name] = SimpleUploadedFile(kept.name, bytes(kept.content), kept.content_type)
    return files


def _kept(user: Any, key: str) -> KeptFile | None:
    try:
        return KeptFile.objects.filter(user=user, key=UUID(key)).first()
    except ValueError:
        return None


def keep(form: StartForm, user: Any) -> dict[str, KeptFile]:
    """Store the files that fit, by field. Sending the same file again stores nothing more."""
    kept = {}
    for question in form.layout.questions:
        if question.shape == "file" and (file := form.cleaned_data.get(question.name)):
            kept[question.name], _ = KeptFile.objects.update_or_create(
                key=digest(user.pk, file["name"], file["content_base64"]),
                defaults={
                    "user": user,
                    "name": file["name"],
                    "content_type": file["content_type"],
                    "content": base64.b64decode(file["content_base64"]),
                    "kept_at": timezone.now(),
                },
            )
    return kept
