"""Warnings for steps that are valid, but hardly what was meant."""

from collections.abc import Iterable, Iterator

from fluxo import expressions
from fluxo.schema import slips
from fluxo.schema.problems import Path, Problem
from runs.workflows.references import expressions_of, references_of, templates_of
from runs.workflows.spec import Content
from runs.workflows.steps import Step, placed


def slips_in(content: Content, roots: Iterable[str]) -> Iterator[Problem]:
    steps = list(content.placed_steps())
    names = [*roots, "Loop", *(step.element_name for _, step in steps if step.element_name)]
    templates = [((*place, *key), each) for place, step in steps for key, each in templates_of(step)]
    computed = [((*place, *key), each) for place, step in steps for key, each in expressions_of(step)]
    computed += [(("output",), each) for each in expressions.placeholders_in(content.output)]
    for path, structure in (*templates, (("output",), content.output)):
        yield from (problem.under(*path) for problem in slips.double_braces(structure, names))
    for path, expression in computed:
        yield from (problem.under(*path) for problem in slips.item_for_each(expression))
    for place, step in steps:
        yield from _item_for_element(step, place) if step.for_each is not None else ()


def _item_for_element(loop: Step, place: Path) -> Iterator[Problem]:
    """A loop may well read the event's data, but hardly that and never its element."""
    element = loop.element_name or "Each"
    read = [
        ((*at, *key), reference)
        for at, step in ((place, loop), *placed(loop.steps, (*place, "steps")))
        for key, reference in references_of(step)
        if not (step is loop and key == ("for_each",))
    ]
    items = [(path, each) for path, each in read if each.starts_at("Item")]
    if items and not any(each.starts_at(element) or each.starts_at("Loop") for _, each in read):
        path, item = items[0]
        meant = f'The element of "{loop.name}" is {{{element}}}, which nothing reads.'
        yield Problem(path, f"{item.source} is the event's data. {meant}", is_warning=True)
