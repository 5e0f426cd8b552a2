"""Hooks by which higher layers hear that runs finished or were retried, in the transaction that says so."""

from collections.abc import Callable

from runs.models import Run

Hook = Callable[[list[Run]], None]
_on_finished: list[Hook] = []
_on_retried: list[Hook] = []


def on_finished(hook: Hook) -> Hook:
    _on_finished.append(hook)
    return hook


def on_retried(hook: Hook) -> Hook:
    """A retried run that has a slot is not ready until the hook lets it in, with `control.admit`."""
    _on_retried.append(hook)
    return hook


def finished(runs: list[Run]) -> None:
    for hook in _on_finished if runs else ():
        hook(runs)


def retried(runs: list[Run]) -> None:
    for hook in _on_retried:
        hook(runs)
