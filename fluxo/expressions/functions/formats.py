"""Functions that read and write JSON, XML and files. What takes text also takes a `File`."""

import base64
import hashlib
import mimetypes
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from fluxo import decoding, jsontext, xmltext
from fluxo.expressions.errors import MismatchError
from fluxo.expressions.evaluation import Evaluation
from fluxo.expressions.files import is_file, make_file, with_contents
from fluxo.expressions.functions.registry import function
from fluxo.expressions.values import as_text

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.ASCII | re.IGNORECASE)
_READING_A_FILE = 100  # operations, since it may be fetched from storage


def cannot_read(source: Any, reason: str, *values: Any) -> MismatchError:
    """`reason` goes on from the source's name, and may have places for `values`."""
    return MismatchError("{} " + reason, source, *values)


@contextmanager
def _reading(source: Any, format_name: str) -> Iterator[None]:
    try:
        yield
    except (decoding.Malformed, decoding.Unreadable) as error:
        reason = error.reason if isinstance(error, decoding.Malformed) else str(error).rstrip(".")
        reason = reason.replace("{", "{{").replace("}", "}}")
        raise cannot_read(source, f"cannot be read as {format_name}: {reason}") from None


def _bytes_of(run: Evaluation, source: Any) -> bytes:
    if is_file(source):
        run.spend(_READING_A_FILE)
        content = run.scope.read_file(source)
    else:
        content = as_text(source).encode(errors="replace")
    run.spend(size=len(content))
    return content


def _declared_charset(file: dict[str, Any]) -> str | None:
    found = _CHARSET.search(str(file.get("content_type") or file.get("mime_type")))
    return found[1] if found else None


def _decoded(file: dict[str, Any], content: bytes, charset: str | None) -> str:
    try:
        return decoding.decode(content, charset)
    except decoding.Malformed:
        cure = 'name its encoding, as in text(file, "windows-1252") or text(file, "utf-16")'
        raise cannot_read(file, f"is not {{}} text: {cure}", charset or "UTF-8") from None
    except decoding.Unreadable:
        raise MismatchError("{} is not a known encoding", charset) from None


def text_to_parse(run: Evaluation, source: Any) -> str:
    if is_file(source):
        return text(run, source)
    if isinstance(source, list | dict):
        raise MismatchError("{} is not text or a file", source)
    run.spend(size=len(content := as_text(source)))
    return content.removeprefix("\ufeff")


@function()
def text(run: Evaluation, value: Any, encoding: Any = None) -> str:
    if is_file(value):
        return _decoded(value, _bytes_of(run, value), as_text(encoding) or _declared_charset(value))
    run.make(len(result := as_text(value)))
    return result


@function()
def parse_json(run: Evaluation, source: Any) -> Any:
    if source is None:
        return None
    content = text_to_parse(run, source)
    run.spend(elements=sum(map(content.count, ",[{")))
    with _reading(source, "JSON"):
        return decoding.read_json(content)


@function()
def to_json(run: Evaluation, value: Any) -> str:
    run.make(len(result := jsontext.dumps(with_contents(value, run.scope.read_file))))
    return result


@function()
def parse_xml(run: Evaluation, source: Any) -> Any:
    if source is None:
        return None
    if is_file(source):
        raw = _bytes_of(run, source)
        content = _decoded(source, raw, xmltext.charset_of(raw, _declared_charset(source)))
    else:
        content = text_to_parse(run, source)
    run.spend(10 + content.count("<"), elements=content.count("="))
    with _reading(source, "XML"):
        return xmltext.read(content.lstrip())[1]


def _encoded_size(content: bytes) -> int:
    return len(content) * 4 // 3


@function()
def base64_(run: Evaluation, value: Any) -> str | None:
    if value is None:
        return None
    run.make(_encoded_size(content := _bytes_of(run, value)))
    return base64.b64encode(content).decode()


@function()
def sha256(run: Evaluation, value: Any) -> str | None:
    return None if value is None else hashlib.sha256(_bytes_of(run, value)).hexdigest()


@cache
def _media_types() -> dict[str, str]:
    # Python's own table, not the machine's, so that every worker gives the same type.
    return mimetypes.MimeTypes().types_map[True] | {".xml": "application/xml", ".md": "text/markdown"}


@function()
def file(run: Evaluation, name: Any, content: Any) -> dict[str, Any]:
    if not as_text(name).strip() or isinstance(name, list | dict):
        raise MismatchError("{} cannot be the name of a file", name)
    name = as_text(name)
    if is_file(content):
        return content | {"name": name}
    run.make(_encoded_size(raw := _bytes_of(run, content)))
    return make_file(name, _media_types().get(PurePosixPath(name).suffix.lower(), "text/plain"), raw)
