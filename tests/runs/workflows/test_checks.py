"""What saving a workflow refuses or warns of, and where."""

from functools import reduce

import pytest
from django.core.management import CommandError

from tests.support.documents import workflow
from tests.support.steps import act, block, compute

pytestmark = pytest.mark.once

LINES = {"for_each": "{Data.lines}"}
ONE = compute("one", {"n": 1})


def reads(template, **keys):
    return compute("reader", {"value": template}, **keys)


def nested(depth):
    return reduce(lambda inner, level: block(f"level{level}", inner), range(depth), ONE)


REFUSED = [
    ([reads("{Each}")], "steps[0].with.value: {Each}: Each exists only inside a `for_each`"),
    ([reads("{Each}", **LINES, **{"as": "Line"})], "Each exists only inside a `for_each` without `as`"),
    ([reads("{Lien}", **LINES, **{"as": "Line"})], 'The nearest is "Line"'),
    ([reads(1, for_each="{Loop.index}")], "steps[0].for_each: {Loop.index}: Loop exists only inside"),
    ([reads("{Result}")], "Result exists only in `fail_if`"),
    ([block("all", ONE, **LINES), reads("{Steps.one.n}")], "read it in {Steps.all.results}"),
    ([block("both", ONE, reads("{Steps.one}"), parallel=2)], "steps[1].with.value: {Steps.one}: The step"),
    ([block("outer", ONE), ONE], 'steps[1].name: Another step is named "one"'),
    ([{"name": "empty"}], "steps[0].action: This is required"),
    ([block("both", ONE, action="set")], "steps[0].action: A block of `steps` has no `action`"),
    ([block("again", ONE, retries=2)], "steps[0].retries: A block"),
    ([reads(1, parallel=2)], "steps[0].parallel: This needs `for_each`"),
    ([reads(1, **LINES, parallel=33)], "less than or equal to 32"),
    ([reads(1, **{"as": "Line"})], "steps[0].as: This names the element"),
    ([reads(1, **LINES, **{"as": "env"})], "An element cannot be named env"),
    ([reads(1, for_each="Data.lines")], "steps[0].for_each: Give a list, or a template"),
    ([reads(1, foreach="{Data}")], 'The nearest is "for_each"'),
    ([reads(1, repeat={"until": "true", "max": 10_001})], "steps[0].repeat.max"),
    ([block("outer", reads("{= lenght({Data})}"))], "steps[0].steps[0].with.value"),
    (
        [block("outer", act("approval", "ask", {"group": "x", "question": "?"}))],
        "steps[0].steps[0].with.group",
    ),
    ([nested(9)], "Blocks nest at most 8 deep"),
    ([block("many", *(compute(f"s{n}", {}) for n in range(200)))], "at most 200 steps"),
]


def test_what_cannot_work_is_refused_at_its_place(fluxo):
    for steps, said in REFUSED:
        with pytest.raises(CommandError) as refusal:
            fluxo.apply(workflows={"flow": workflow(*steps)})
        assert said in str(refusal.value)
    with pytest.raises(CommandError, match=r"flow\.output: \{Each\}"):
        fluxo.apply(workflows={"flow": workflow(ONE, output={"last": "{Each}"})})


def test_a_step_that_is_read_too_early_or_misspelt_gets_a_warning(fluxo):
    order = {
        "type": "object",
        "properties": {"lines": {"type": "array", "items": {"properties": {"sku": {}}}}},
    }
    flow = workflow(reads(["{Steps.one}", "{Steps.frist}", "{Each.skus}"], **LINES), ONE)
    flow["steps"].insert(0, compute("first", {}))
    flow["parameters"] = {"Data": {"type": "Order"}}
    printed = fluxo.apply(types={"Order": order}, workflows={"flow": flow}) + fluxo.stderr
    assert '{Steps.one}: There is no earlier step "one": it has not run yet' in printed
    assert 'The nearest is "first"' in printed
    assert 'There is no field "skus". The nearest is "sku"' in printed


def test_every_name_can_be_read_where_it_exists_and_is_exported_as_written(fluxo):
    steps = [
        nested(8),
        block(
            "orders",
            reads(["{Order}", "{Each}", "{Loop.index}", "{Steps.one}", None], for_each="{Order.lines}"),
            when="{Order.open} and {Loop.index} < 5",
            fail_if="{Result.reader.failed} or {Steps.reader.failed}",
            **LINES,
            **{"as": "Order"},
        ),
        block(
            "pages",
            compute("page", {"after": "{Steps.pages.page.after}", "nothing": None}),
            repeat={"until": "{Steps.page.after} == null", "every": "5s", "collect": ["{Loop.index}"]},
        ),
    ]
    flow = workflow(*steps, output="{Steps.page}")
    assert "arning" not in fluxo.apply(workflows={"flow": flow}) + fluxo.stderr
    exported = fluxo.command("export", "acme")
    assert "nothing:" in exported
    assert "as: Order" in exported
    assert "flow" not in fluxo.apply_text(exported)
