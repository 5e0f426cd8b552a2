"""Formats a form's answers for people to read."""

from dataclasses import dataclass
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

from django.utils.text import Truncator

from fluxo import jsontext
from fluxo.expressions import as_moment, is_file
from fluxo.notation import Notation
from forms_app.start_forms.fields import choice_label
from forms_app.start_forms.layout import MAX_LINES, Question

_LONGEST_SHOWN = 100_000


@dataclass(frozen=True)
class Answer:
    name: str
    label: str
    text: str
    is_file: bool  # that can be downloaded
    lines: list[list["Answer"]]


def answers_to(
    questions: list[Question], values: dict[str, Any], notation: Notation, zone: ZoneInfo
) -> list[Answer]:
    return [
        _answer(question.name, question, value, notation, zone)
        for question in questions
        if (value := values.get(question.name)) is not None
    ]


def _answer(name: str, question: Question, value: Any, notation: Notation, zone: ZoneInfo) -> Answer:
    if not (cells := _cells(name, question, value)):
        has_content = is_file(value) and value.get("content_base64") is not None
        text = _text(question, value, notation, zone)
        return Answer(name, question.label, text, has_content, [])
    lines = [[_answer(*cell, notation, zone) for cell in line] for line in cells]
    return Answer(name, question.label, f"{len(lines)} line{'s' * (len(lines) > 1)}", False, lines)


def _cells(name: str, question: Question, value: Any) -> list[list[tuple[str, Question, Any]]]:
    """Return each line's values with their names, or nothing unless the columns show all that the lines hold.

    Another trigger than a form can give a line more, which an approver must see too.
    """
    if not (question.columns and isinstance(value, list) and len(value) <= MAX_LINES):
        return []
    lines, known = [{"": each} for each in value] if question.is_plain_list else value, question.columns
    if not all(isinstance(line, dict) and line.keys() <= {each.name for each in known} for line in lines):
        return []
    return [
        [
            (f"{name}.{number}.{position}", column, line[column.name])
            for position, column in enumerate(known, 1)
            if line.get(column.name) is not None
        ]
        for number, line in enumerate(lines, 1)
    ]


def file_named(name: str, questions: list[Question], values: dict[str, Any]) -> Any:
    """Return the value that the link of an answer with this name leads to."""
    for question in questions:
        if question.name == name:
            return values.get(name)
        for line in _cells(question.name, question, values.get(question.name)):
            if found := [value for own, _, value in line if own == name]:
                return found[0]
    return None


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
