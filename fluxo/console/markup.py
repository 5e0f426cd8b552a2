"""Small pieces that lists and templates share. Each escapes what it is given."""

import difflib
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db.models import Model
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from fluxo import jsontext
from fluxo.console.operations import page_of
from fluxo.core.definitions.yaml_file import dump
from fluxo.db.fields import printable

NOTHING = "\N{EN DASH}"
_LONGEST_DATA = 100_000
_TONES = {
    "good": "ok started succeeded active published",
    "bad": "failing failed error rejected too_deep runs_failing runs_retrying dead_letters overdue stuck",
    "warn": "silent missed expired inactive retrying no_route aborted revoked",
    "info": "held waiting queued running draft",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}


def tone(word: str) -> str:
    return _TONE_OF.get(word, "plain")


def badge(word: str) -> str:
    return format_html('<span class="fx-badge fx-{}">{}</span>', tone(word), word.replace("_", " "))


def moment(value: datetime | str | None) -> str:
    """Format a time in the organization's zone."""
    if not value:
        return NOTHING
    local = timezone.localtime(datetime.fromisoformat(value) if isinstance(value, str) else value)
    return format_html('<time datetime="{}">{}</time>', local.isoformat(), f"{local:%d %b %Y %H:%M:%S}")


def link(row: Model | None, text: Any = None) -> str:
    return format_html('<a class="fx-link" href="{}">{}</a>', page_of(row), text or row) if row else NOTHING


def options(choices: Iterable[tuple[Any, Any]], chosen: str) -> str:
    """Write the options of a `select`. Django renders a template for each, which is slow for hundreds."""
    rows = ((value, " selected" * (str(value) == chosen), label) for value, label in choices)
    return format_html_join("", '<option value="{}"{}>{}</option>', rows)


def data(value: Any) -> str:
    text = printable(value) if isinstance(value, str) else jsontext.pretty(value)
    if len(text) > _LONGEST_DATA:
        text = (
            f"{text[:_LONGEST_DATA]}\n… and {len(text) - _LONGEST_DATA:,} more characters; the API has all."
        )
    return format_html('<pre class="fx-code">{}</pre>', text)


def difference(before: Any, after: Any) -> str:
    """Show how two definitions differ, written as in the file. None stands for one that does not exist."""
    old, new = (dump(each).splitlines() if each else [] for each in (before, after))
    lines = list(difflib.unified_diff(old, new, lineterm="", n=4))[3:]
    tones = {"+": "fx-good", "-": "fx-bad"}
    shown = ((tones.get(line[0], ""), "…" if line[0] == "@" else line) for line in lines)
    rows = format_html_join("", '<span class="fx-line {}">{}</span>', shown)
    return format_html('<pre class="fx-code">{}</pre>', rows or "No visible difference.")
