"""What a template gives with a sample, and the values of the references on offer.

Only masked data goes in, so no expression can bring a secret out.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from itertools import islice
from typing import Any

from django.utils import timezone

from fluxo import expressions, jsontext
from fluxo.core.catalog import catalog
from fluxo.core.models import Organization
from fluxo.expressions import EvaluationError, ExpressionError, files
from fluxo.expressions.scope import member
from fluxo.masking import MASK
from fluxo.schema import references
from fluxo.schema.problems import Path
from runs.console.offers import Readable
from runs.console.samples import Results, Sample
from runs.files.store import rows_of
from runs.scopes import make_scope
from runs.workflows.outline import hiding
from runs.workflows.references import step_named_by

_LONGEST_RESULT = 2000
_STEPS_WITH_VALUES = 15


class Preview:
    """`readable` is None for a field of a trigger that is in no step."""

    def __init__(self, organization: Organization, sample: Sample, readable: Readable | None) -> None:
        self._organization, self._catalog = organization, catalog(organization.pk)
        self._results = sample.results(masked=True) if readable else Results()
        self.scope = scope = make_scope(
            self._catalog, sample.environment, sample.context, timezone.now(), sample.parameters
        )
        values = {**scope.values, "Env": scope.mask(scope.values["Env"])}
        unknown = (
            ("Event", *(name for name, value in values.items() if value is None)) if sample.is_blank else ()
        )
        scope.values = {name: value for name, value in values.items() if name not in unknown}
        scope.read_file = self._read_file
        if readable:
            self._enter(sample, readable)

    def _read_file(self, file: Mapping[str, Any]) -> bytes:
        if not files.is_stored(file):
            return files.inline_content(file)
        if (row := rows_of(self._organization.pk, file).filter(secret=False).first()) is None:
            raise EvaluationError("the content of the file is secret, or no longer there")
        return bytes(row.content)

    def _add(self, /, **names: Any) -> None:
        self.scope.values = hiding(dict(self.scope.values), names)

    def _enter(self, sample: Sample, readable: Readable) -> None:
        known = self._results.by_step
        self._add(Steps={name: known[name] for name in readable.results if name in known})
        if run := sample.past:
            about = {"key": str(run.key), "url": run.url, "started_by": run.context.get("started_by")}
            self._add(Run=about | {"error": run.error if readable.handles_failure else None})
        index = 0
        for depth, loop in enumerate(readable.loops):
            with suppress(ExpressionError):
                elements = expressions.render_structure(loop["for_each"], self.scope)
                if isinstance(elements, list) and elements:
                    index = sample.index_in(elements, is_outermost=depth == 0)
                    self._add(**{str(loop.get("as") or "Each"): elements[index]})
        if "Loop" in readable.roots:
            self._add(Loop={"index": 0 if readable.in_round else index})
        if readable.result_of in known:
            own = known[readable.result_of]
            is_loop = any(each.get("name") == readable.result_of for each in readable.loops)
            self._add(Result=member(member(own, "results"), index) if is_loop else own)

    def values(self, roots: references.Roots) -> dict[str, str]:
        """Return each reference that the sample has under these roots, with its value in a few words."""
        held: dict[str, Any] = {}
        for root in filter(self.scope.values.__contains__, roots):
            held |= self._latest_steps() if root == "Steps" else {root: self.scope.values[root]}
        return {
            reference: _in_short(reduce(member, path, value))
            for root, value in held.items()
            for reference, path in references.paths(root, references.shape_of(value), self._catalog.types)
        }

    def _latest_steps(self) -> dict[str, Any]:
        latest = islice(reversed(self.scope.values["Steps"].items()), _STEPS_WITH_VALUES)
        return {f"Steps.{name}": MASK if name in self._results.hidden else value for name, value in latest}

    def result(self, source: str, is_template: bool, path: Path) -> dict[str, Any] | None:
        """Return None if there is nothing to fill in, or if the sample lacks a root that the source reads."""
        try:
            parsed = expressions.parse_template(source) if is_template else expressions.parse(source)
        except ExpressionError:
            return None
        if is_template and "{" not in source:
            return None
        if not all(any(map(each.starts_at, self.scope.values)) for each in parsed.references):
            return None
        for name in filter(None, map(step_named_by, parsed.references)):
            if member(self.scope.values["Steps"], name) is None:
                return {"text": no_result(name), "tone": "warn"}
            if member(dict.fromkeys(self._results.hidden, True), name):
                return {"text": MASK, "tone": "plain"}
        try:
            text = (
                self._filled(parsed, path)
                if isinstance(parsed, expressions.Template)
                else self._tested(parsed)
            )
        except ExpressionError as error:
            return {"text": f"{error}.", "tone": "bad"}
        return {"text": text[:_LONGEST_RESULT] + "…" * (len(text) > _LONGEST_RESULT), "tone": "plain"}

    def _filled(self, template: expressions.Template, path: Path) -> str:
        if path[-2:] == ("with", "url") and len(template.parts) > 1:
            return template.url(self.scope)
        value = jsontext.normalise(template.value(self.scope))
        return value if isinstance(value, str) and value else jsontext.dumps(value)

    def _tested(self, condition: expressions.Expression) -> str:
        outcome = condition.test(self.scope)
        if outcome.error:
            raise EvaluationError(outcome.error)
        return "true" if outcome.holds else f"false: {outcome.why_not()}."


def no_result(step: str) -> str:
    return f'The step "{step}" has no result in this sample. Try that step first, or pick another sample.'


def _in_short(value: Any) -> str:
    if isinstance(value, dict | list) and not expressions.is_file(value):
        noun = "field" if isinstance(value, dict) else "element"
        return f"{len(value):,} {noun}{'s' * (len(value) != 1)}"
    return expressions.show(value)
