"""Repeating lines, such as the items of a claim.

The list's own field holds the numbers of its lines, and line 3 of `Items` has fields such as `Items.3.Amount`. A
number only tells lines apart, so removing a line renames no other.
"""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from django import forms

from forms_app.start_forms.layout import MAX_LINES, Question

ADD, REMOVE = "fluxo.add", "fluxo.remove"  # the buttons, when no script handles them
NEW = "__line__"  # the script puts a number in its place


@dataclass(frozen=True)
class Line:
    of: Question
    number: str

    @property
    def name(self) -> str:
        return f"{self.of.name}.{self.number}"

    @property
    def columns(self) -> dict[str, Question]:
        """Return the line's questions, by the names of their fields."""
        return {f"{self.name}.{quote(each.name, safe='')}": each for each in self.of.columns}

    def is_blank(self, form: forms.BaseForm) -> bool:
        return all(_is_untouched(form[name]) for name in self.columns)

    def value(self, typed: dict[str, Any]) -> Any:
        given = {column.name: column.answer(typed.get(name)) for name, column in self.columns.items()}
        if self.of.is_plain_list:
            return next(iter(given.values()))
        return {key: value for key, value in given.items() if value is not None}


def _is_untouched(field: forms.BoundField) -> bool:
    return not field.data or str(field.data).strip() in ("", str(field.field.prepare_value(field.initial)))


def lines_of(question: Question, data: Any) -> list[Line]:
    """Return the lines that were sent, after what Add or Remove does to them. A new form has the fewest."""
    if data is None:
        return [Line(question, str(number)) for number in range(min(max(1, question.fewest), MAX_LINES))]
    sent = [each for each in dict.fromkeys(data.getlist(question.name)) if re.fullmatch("[0-9]{1,6}", each)]
    if data.get(ADD) == question.name:
        sent.append(str(max(map(int, sent), default=-1) + 1))
    lines = [Line(question, number) for number in sent]
    return [line for line in lines if line.name != data.get(REMOVE)]


def count_fault(question: Question, count: int, most: int) -> str | None:
    if count > most:
        return f"Give at most {_counted(most)}."
    if count < question.fewest and (count or question.parameter.required):
        return f"Fill in at least {_counted(question.fewest)}."
    return "Fill in at least one line." if not count and question.parameter.required else None


def _counted(count: int) -> str:
    return "one line" if count == 1 else f"{count} lines"
