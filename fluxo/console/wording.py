"""Problems in the console's words. The file has keys and paths where the console has labels."""

import re

from django.forms.utils import pretty_name

from fluxo.core.definitions.sections import sections
from fluxo.schema.problems import Path, Problem

_KEY = re.compile(r"`([a-z_]+)`")
_FLAG = re.compile(r"\bset ([a-z_]+): true\b")
_PATH = re.compile(r"(?<=: )[a-z_]+(?:\[\d+\]|\.[\w-]+)+(?=: )")  # as one message quotes another
# The keys of these maps are the user's own names, which stay as they are.
_BY_NAME = ("parameters", "properties", "variables", "attributes", "environments", "headers", "json", "form")


def message_of(problem: Problem) -> str:
    text = _PATH.sub(lambda found: place_of(_read_path(found[0])), problem.message)
    text = _FLAG.sub(lambda found: f"tick `{found[1]}`", text)
    return _KEY.sub(lambda found: f"“{pretty_name(found[1])}”", text)


def in_words(problem: Problem) -> str:
    """Return the message after its place, such as: Trigger “orders”, route 1, workflow."""
    place = place_of(problem.path)
    return f"{place[:1].upper()}{place[1:]}: {message_of(problem)}" if place else message_of(problem)


def _read_path(text: str) -> Path:
    return tuple(int(index) if index else key for index, key in re.findall(r"\[(\d+)\]|([\w-]+)", text))


def place_of(path: Path) -> str:
    match path:
        case (str(name), str(slug), *rest) if name in sections:
            words = f"{sections[name].singular} “{slug}”"
        case ("on_failure", int(index), *rest):
            words = f"step {index + 1} on failure"
        case (str(key), int(index), *rest):
            words = f"{_label(key).removesuffix('s')} {index + 1}"
        case ("form", "fields", int(index), *rest):
            words = f"field {index + 1} of the start form"
        case (str(key), str(name), *rest) if key in _BY_NAME:
            words = f"{_label(key)}, “{name}”"
        case ("with", *rest) if rest:
            words = ""
        case (step, *rest):
            words = f"entry {step + 1}" if isinstance(step, int) else _label(step)
        case _:
            return ""
    return ", ".join(filter(None, [words, place_of(tuple(rest))]))


def _label(key: str) -> str:
    return {"with": "settings", "url": "URL"}.get(key, key.removeprefix("$").replace("_", " "))
