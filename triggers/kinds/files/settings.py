"""The settings that all three kinds share, and their filters."""

import unicodedata
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from fluxo.expressions.values import is_number
from fluxo.schema import specs
from fluxo.schema.problems import Problem
from triggers.polling.source import PollSettings

Change = Literal["created", "modified", "deleted", "moved"]
MAX_FOLDERS = 100
_MAX_CONTENT = 100 * 1024**2


def folded(text: str) -> str:
    """Normalize a name for comparing: cameras write .JPG, and macOS writes an accent apart from its letter."""
    return unicodedata.normalize("NFC", text).lower()


def _pattern(value: str) -> str:
    if "/" in value:
        raise ValueError("A pattern is matched against the file's name alone, so it cannot hold a /.")
    return value


def _extension(value: str) -> str:
    extension = folded(value).strip().lstrip("*.")
    if not extension or set(extension) & set(",; */"):
        raise ValueError("Write extensions as a list, such as [pdf, docx].")
    return extension


def _mime_type(value: str) -> str:
    if value.count("/") != 1:
        raise ValueError("Write MIME types as a list, such as [application/pdf, image/*].")
    return value.strip().lower()


class FileSettings(PollSettings):
    folders: list[str]
    recursive: bool = Field(False, description="Also watch the folders inside these, at any depth.")
    changes: Annotated[list[Change], specs.OneOrMore] = Field(
        list(get_args(Change)), min_length=1, description="The changes that fire."
    )
    pattern: Annotated[specs.Label, AfterValidator(_pattern)] | None = Field(
        None, description="Only files whose name matches this, such as invoice-*.pdf. Case is ignored."
    )
    extensions: Annotated[list[Annotated[str, AfterValidator(_extension)]], specs.OneOrMore] = Field(
        [], description="Only files with one of these extensions, such as pdf or tar.gz."
    )
    mime_types: Annotated[list[Annotated[str, AfterValidator(_mime_type)]], specs.OneOrMore] = Field(
        [], description="Only files of one of these types, such as application/pdf or image/*."
    )
    min_size: specs.Size | None = Field(None, description="Only files of at least this size.")
    max_size: specs.Size | None = Field(None, description="Only files of at most this size.")
    include_content: bool = Field(False, description="Put the file's content in the item, as content_base64.")

    @model_validator(mode="after")
    def _sizes_make_sense(self) -> Self:
        if self.max_size is not None and (self.min_size or 0) > self.max_size:
            raise specs.invalid(Problem(("min_size",), "This is more than max_size, so no file could fit."))
        if self.max_content_size > _MAX_CONTENT:
            most = specs.write_size(_MAX_CONTENT)
            raise specs.invalid(Problem(("max_content_size",), f"This can be {most} at most."))
        return self

    def why_unwanted(self, item: dict[str, Any]) -> str | None:
        change, size = item.get("change") or "created", item.get("size")
        if change not in self.changes:
            return f"the file was {change}, and changes has only {', '.join(self.changes)}"
        if why := self.why_not_named(str(item.get("name") or ""), str(item.get("mime_type") or "")):
            return why
        if size is None or not is_number(size):
            return None
        if self.min_size is not None and size < self.min_size:
            return f"its size ({size:,} bytes) is below min_size ({self.min_size:,})"
        if self.max_size is not None and size > self.max_size:
            return f"its size ({size:,} bytes) is above max_size ({self.max_size:,})"
        return None

    def why_not_named(self, name: str, mime_type: str) -> str | None:
        if self.pattern and not fnmatchcase(folded(name), folded(self.pattern)):
            return f'its name "{name}" does not match {self.pattern}'
        if self.extensions and not folded(name).endswith(tuple(f".{each}" for each in self.extensions)):
            return f'its name "{name}" has none of the extensions {", ".join(self.extensions)}'
        if self.mime_types and not any(fnmatchcase(mime_type.lower(), each) for each in self.mime_types):
            return f"its type {mime_type} is not one of {', '.join(self.mime_types)}"
        return None
