"""What the expressions of a todo can see."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import Any

from fluxo.core.catalog import Catalog
from fluxo.expressions import Expression, Scope, placeholders_in
from fluxo.masking import Masker
from runs.interpreter import limits
from runs.interpreter.progress import Progress
from runs.interpreter.secrets import Secrets
from runs.interpreter.walk import Todo
from runs.models import Run
from runs.scopes import make_scope
from runs.workflows.outline import hiding
from runs.workflows.program import Program

# Takes the content of files out of a value, as `runs.files.store.stored_apart` does.
FileStore = Callable[..., Any]


class Scopes:
    """`run` is only read, so one that was never saved will do. The catalog is asked for anew, to follow edits."""

    def __init__(
        self,
        run: Run,
        program: Program,
        progress: Progress,
        catalog: Callable[[], Catalog],
        clock: Callable[[], datetime],
        store_files: FileStore | None,
    ) -> None:
        self.run, self.program, self.catalog, self.clock = run, program, catalog, clock
        self.secrets = Secrets(program.outline)
        self._progress, self._store_files = progress, store_files

    def scope(self, todo: Todo, **more: Any) -> Scope:
        """Raise `CredentialError` if a secret variable cannot be opened."""
        run, cause, names = self.run, self._progress.cause, todo.frame.names
        about = {
            "key": str(run.key),
            "url": run.url,
            "started_by": run.context.get("started_by"),
            "error": cause and cause.as_json(),
        }
        values = hiding(run.parameters, hiding(names, more)) if names or more else run.parameters
        values = values | {"Steps": todo.frame.steps, "Run": about}
        scope = make_scope(self.catalog(), run.environment, run.context, self.clock(), values)
        scope.mask = partial(self.secrets.for_errors, known=self._known())
        return scope

    def masker(self, todo: Todo, key: str, scope: Scope) -> Masker:
        """Return the masker for what is made of the templates under this key of the todo's step."""
        return self._masker_of(
            self.program.placeholders(todo.node.name if todo.node else None, key), todo, key, scope
        )

    def masker_of_part(self, todo: Todo, key: str, scope: Scope, part: Any) -> Masker:
        """Like `masker`, for only some of those templates."""
        return self._masker_of(placeholders_in(part), todo, key, scope)

    def _masker_of(self, read: Iterable[Expression], todo: Todo, key: str, scope: Scope) -> Masker:
        # In `for_each` itself, {Each} is still the element of a loop further out.
        reader = todo.node.parent if todo.node and key == "for_each" else todo.node
        return self.secrets.masker(read, reader, scope, self._known())

    def storable(self, value: Any, what: str, todo: Todo, mask: Masker) -> Any:
        """Return the value as a record holds it. Raise `StepError` if it is past a limit."""
        value = limits.storable(value, what)
        if self._store_files is None:
            return value
        name, sensitive = (todo.node.name, todo.node.sensitive) if todo.node else ("output", False)
        return self._store_files(value, self.run, name, mask, secret=sensitive)

    def _known(self) -> Masker:
        return self.catalog().variables(self.run.environment).mask
