"""Hooks by which higher layers hear that runs finished, in the transaction that finishes them."""

from collections.abc import Callable

from runs.models import Run

Hook = Callable[[list[Run]], None]
_hooks: list[Hook] = []


def on_finished(hook: Hook) -> Hook:
    _hooks.append(hook)
    return hook


def finished(runs: list[Run]) -> None:
    for hook in _hooks if runs else ():
        hook(runs)
