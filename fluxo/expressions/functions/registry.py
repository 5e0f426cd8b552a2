"""What a function is. Each takes the evaluation first, and pays it for whatever it makes."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Deferred = Callable[[], Any]
Implementation = TypeVar("Implementation", bound=Callable[..., Any])


@dataclass(frozen=True)
class Function:
    name: str
    call: Callable[..., Any]
    signature: inspect.Signature
    per_element: bool  # its second argument comes as an iterator, with a value for each element of the first
    deferred: frozenset[
        int
    ]  # the arguments that come as a `Deferred`, to be evaluated only if they are needed
    reads: bool  # its time grows with the size of its arguments
    in_pairs: bool

    def takes(self, count: int) -> bool:
        try:
            self.signature.bind(*range(count))
        except TypeError:
            return False
        return not (self.in_pairs and count % 2)

    @property
    def usage(self) -> str:
        names = "name, value, …" if self.in_pairs else ", ".join(self.signature.parameters)
        return f"{self.name}({names})"


FUNCTIONS: dict[str, Function] = {}


def function(
    *, per_element: bool = False, deferred: tuple[str, ...] = (), reads: bool = True, in_pairs: bool = False
) -> Callable[[Implementation], Implementation]:
    """Registers a function under its name, without the underscore that sets it apart from one of Python's."""

    def register(call: Implementation) -> Implementation:
        name, arguments = call.__name__.rstrip("_"), list(inspect.signature(call).parameters.values())[1:]
        places = frozenset(index for index, argument in enumerate(arguments) if argument.name in deferred)
        FUNCTIONS[name] = Function(
            name, call, inspect.Signature(arguments), per_element, places, reads, in_pairs
        )
        return call

    return register
