"""A file as the snapshot knows it, wherever it lies."""

import mimetypes
from datetime import datetime
from typing import Any

import msgspec

# Python's own table and not the machine's, so that every worker gives the same answer.
_OFFICE, _OPEN = "application/vnd.openxmlformats-officedocument", "application/vnd.oasis.opendocument"
_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".odt": f"{_OPEN}.text",
    ".ods": f"{_OPEN}.spreadsheet",
    ".odp": f"{_OPEN}.presentation",
    ".gz": "application/gzip",
    ".md": "text/markdown",
    ".rtf": "application/rtf",
    ".webp": "image/webp",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}


class File(msgspec.Struct, array_like=True, frozen=True):
    place: str  # where it lies, as a key: no two files share one
    mark: str  # what stays the same when it moves
    version: str  # what changes when its content does
    id: str
    name: str
    path: str
    mime_type: str
    size: int | None
    modified: datetime | None
    handle: str | None  # what its content is fetched by; None if it has none

    def item(self, change: str, old_path: str | None = None) -> dict[str, Any]:
        shown = ("id", "name", "path", "mime_type", "size", "modified")
        return {"change": change, **{name: getattr(self, name) for name in shown}, "old_path": old_path}


def mime_type_of(name: str) -> str:
    return _TYPES.get(name[name.rfind(".") :].lower(), "application/octet-stream")
