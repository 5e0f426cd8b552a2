"""The form on the page, and what it carries besides the answers."""

from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from django import forms
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from fluxo.schema.problems import Problem
from forms_app.models import KeptFile
from forms_app.start_forms.fields import field_for
from forms_app.start_forms.layout import Layout
from forms_app.start_forms.notation import Notation
from triggers.pipeline import Plan

# No parameter has a dot in its name.
TICKET, EDITION, LANGUAGE, SHOWN = "fluxo.ticket", "fluxo.edition", "fluxo.language", "fluxo.shown"


class StartForm(forms.Form):
    def __init__(
        self,
        plan: Plan,
        layout: Layout,
        notation: Notation,
        data: QueryDict | None = None,
        files: MultiValueDict[str, Any] | None = None,
        ticket: str | None = None,
    ) -> None:
        super().__init__(data, files, auto_id=f"form-{plan.trigger.pk}-%s")
        self.plan, self.layout, self.notation = plan, layout, notation
        # Names this one showing of the form, so that sending it twice starts one run.
        self.ticket = ticket or uuid4().hex
        self.kept_files: dict[str, KeptFile] = {}
        self.fields.update({each.name: field_for(each, notation, plan.zone) for each in layout.questions})

    @property
    def action(self) -> str | None:
        return self.plan.kind.open_url(self.plan)

    def carried(self) -> Iterator[tuple[str, Any]]:
        yield from ((TICKET, self.ticket), (EDITION, self.layout.edition), (LANGUAGE, self.notation.language))
        yield from ((SHOWN, name) for name in self.fields)

    def rows(self) -> list[tuple[forms.BoundField, KeptFile | None]]:
        return [(field, self.kept_files.get(field.name)) for field in self]

    def clean(self) -> None:
        """Check the answers against the workflow's parameters, after each field has reported its own faults."""
        if self.layout.program:
            for problem in self.layout.program.bind(self.cleaned_data)[1]:
                if problem.path[0] in self.cleaned_data:
                    self.add_problem(problem)

    def add_problem(self, problem: Problem) -> None:
        question = next((each for each in self.layout.questions if problem.path[:1] == (each.name,)), None)
        if question is None:
            self.add_error(None, str(problem))
        elif (pattern := question.schema.get("pattern")) and pattern in problem.message:
            self.add_error(question.name, "This is not in the expected format.")
        else:
            self.add_error(question.name, problem.message)

    def answers(self) -> dict[str, Any]:
        """Return the answers with the defaults filled in, so that a condition sees what the run will."""
        typed = self.cleaned_data
        return {
            each.name: each.parameter.default if typed[each.name] is None else typed[each.name]
            for each in self.layout.questions
        }

    def take_over(self, sent: "StartForm") -> list[str]:
        """Start from the answers to an earlier edition. Returns the labels of those that no longer fit."""
        shown = set(sent.data.getlist(SHOWN))  # type: ignore[attr-defined]
        common = [field for field in sent if field.name in shown]
        self.initial = {field.name: field.data for field in common if not field.errors}
        return [str(field.label) for field in common if field.errors and field.data]
