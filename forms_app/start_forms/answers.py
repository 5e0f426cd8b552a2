"""Formats a form's answers for people to read."""

from dataclasses import dataclass
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

from django.utils.text import Truncator

from fluxo import jsontext
from fluxo.expressions import as_moment, is_file
from forms_app.start_forms.fields import choice_label
from forms_app.start_forms.layout import Question
from forms_app.start_forms.notation import Notation

_LONGEST_SHOWN = 100_000


@dataclass(frozen=True)
class Answer:
    name: str
    label: str
    text: str
    is_file: bool  # that can be downloaded


def answers_to(
    questions: list[Question], values: dict[str, Any], notation: Notation, zone: ZoneInfo
) -> list[Answer]:
    return [
        Answer(
            question.name,
            question.label,
            _text(question, value, notation, zone),
            is_file(value) and value.get("content_base64") is not None,
        )
        for question in questions
        if (value := values.get(question.name)) is not None
    ]


def _text(question: Question, value: Any, notation: Notation, zone: ZoneInfo) -> str:
    if is_file(value):
        return str(value["name"])
    if isinstance(value, dict | list):
        whole = jsontext.pretty(value)
        return whole if len(whole) <= _LONGEST_SHOWN else f"{whole[:_LONGEST_SHOWN]}…"
    if question.shape in ("date", "datetime") and (moment := as_moment(value, zone)):
        return f"{_day(moment)}, {moment:%H:%M %Z}" if question.shape == "datetime" else _day(moment)
    return choice_label(value, notation)


def _day(day: date) -> str:
    """Write a date with the month's name, which reads the same in every country."""
    return f"{day.day} {day:%B %Y}"


def summary_of(answers: list[Answer]) -> str:
    return " · ".join(Truncator(" ".join(answer.text[:200].split())).chars(50) for answer in answers[:3])
