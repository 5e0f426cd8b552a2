"""Evaluates the keys that steer a run: `when`, `for_each`, `repeat`, `fail_if` and `output`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fluxo import expressions
from fluxo.core.credentials.vault import CredentialError
from fluxo.expressions import Scope
from runs.actions.base import StepError
from runs.interpreter.records import Kind, Record, State
from runs.interpreter.scopes import Scopes
from runs.interpreter.secrets import concealed_by_part
from runs.interpreter.walk import Todo
from runs.workflows.steps import MAX_ELEMENTS, Step


def holds(key: str, source: str, scope: Scope) -> bool:
    outcome = expressions.parse(source).test(scope)
    if outcome.error:
        raise StepError(f"`{key}` failed: {outcome.error}.")
    return outcome.holds


def check_fail_if(source: str, scope: Scope) -> None:
    if holds("fail_if", source, scope):
        raise StepError(f"`fail_if` holds: {source.strip()}")


def _filled_in(key: str, structure: Any, todo: Todo, scopes: Scopes, scope: Scope) -> Record:
    """Return the todo's record, with the value of a key's templates as its output."""
    mask = scopes.masker(todo, key, scope)
    try:
        value = scopes.storable(expressions.render_structure(structure, scope), f"`{key}`", todo, mask)
    except expressions.ExpressionError as error:
        raise StepError(f"`{key}` failed: {error}.") from None
    if key != "output" and not isinstance(value := [] if value is None else value, list):
        raise StepError(f"`{key}` needs a list, and {structure} is {expressions.show(mask(value))}.")
    record = todo.record(scope.now, output=value)
    return concealed_by_part(record, structure, mask, partial(scopes.masker_of_part, todo, key, scope))


def _step(todo: Todo, scopes: Scopes) -> Step:
    assert todo.node
    return scopes.program.steps[todo.node.name]


def _when(todo: Todo, scopes: Scopes) -> Record:
    scope = scopes.scope(todo)
    goes = holds("when", _step(todo, scopes).when or "", scope)
    return todo.record(scope.now, status=State.SUCCEEDED if goes else State.SKIPPED)


def _elements(todo: Todo, scopes: Scopes) -> Record:
    record = _filled_in("for_each", _step(todo, scopes).for_each, todo, scopes, scopes.scope(todo))
    if (count := len(record.output)) > MAX_ELEMENTS:
        raise StepError(f"A loop has at most {MAX_ELEMENTS:,} elements, and this list has {count:,}.")
    return record


def _round(todo: Todo, scopes: Scopes) -> Record:
    step, scope = _step(todo, scopes), scopes.scope(todo)
    assert step.repeat
    repeat, record = step.repeat, todo.record(scope.now)
    if repeat.collect is not None:
        record = _filled_in("collect", repeat.collect, todo, scopes, scope)
        # Joining the lists in every round takes quadratic time, so it is done only for an `until` that asks.
        if any("collected" in each.source.casefold() for each in expressions.parse(repeat.until).references):
            own = todo.frame.steps[step.name] | {"collected": todo.given + record.output}
            scope.values = {**scope.values, "Steps": todo.frame.steps | {step.name: own}}
    if holds("until", repeat.until, scope):
        return record.but(last=True)
    # A retry by hand comes back to the round that was the last, and goes on from there.
    if (rounds := todo.frame.at[-1] + 1) % repeat.max == 0 and not (todo.previous and todo.previous.last):
        error = f"`until` did not hold after {rounds:,} rounds; `max` is {repeat.max:,}."
        return record.but(status=State.FAILED, error=error, last=True)
    return record.but(due_at=scope.now + repeat.every) if repeat.every else record


def _fail_if(todo: Todo, scopes: Scopes) -> Record:
    scope = scopes.scope(todo, Result=todo.given)
    check_fail_if(_step(todo, scopes).fail_if or "", scope)
    return todo.record(scope.now)


def _output(todo: Todo, scopes: Scopes) -> Record:
    return _filled_in("output", scopes.program.content.output, todo, scopes, scopes.scope(todo))


_DECIDERS: dict[Kind, Callable[[Todo, Scopes], Record]] = {
    Kind.WHEN: _when,
    Kind.ELEMENTS: _elements,
    Kind.ROUND: _round,
    Kind.FAIL_IF: _fail_if,
    Kind.OUTPUT: _output,
}


def decide(todo: Todo, scopes: Scopes) -> Record | None:
    """Return the todo's record, or None if it is an action that is to be attempted."""
    try:
        if todo.kind != Kind.ATTEMPT:
            return _DECIDERS[todo.kind](todo, scopes)
        # A step that has begun is not skipped later because the clock or a variable moved.
        step = _step(todo, scopes)
        if not step.when or step.repeat or (todo.previous and todo.previous.has_begun):
            return None
        return record if (record := _when(todo, scopes)).status == State.SKIPPED else None
    except (StepError, CredentialError) as error:
        record = todo.record(scopes.clock(), status=State.FAILED, error=str(error))
        return record.but(attempts=record.attempts + (todo.kind == Kind.ATTEMPT))
