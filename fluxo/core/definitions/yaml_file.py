"""YAML 1.2 as plain data, with the line of every key."""

import io
import re
from decimal import Decimal, InvalidOperation
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import Node
from ruamel.yaml.representer import RoundTripRepresenter

from fluxo.core.definitions import libyaml
from fluxo.schema.problems import Path, Refused

MAX_BYTES = 20 * 1024**2
_MAX_VALUES = 2_000_000  # aliases can multiply a small file
_MAX_DEPTH = 64
_TAG = "tag:yaml.org,2002:"
_UNQUOTED = 'A value that starts with { is a map in YAML. Put a template in quotes: "{Name}".'
# In an indent or after a colon, as in text copied from a web page.
_NO_BREAK_SPACE = re.compile("(^[ -]*|:)\u00a0".encode(), re.MULTILINE)


class Document:
    def __init__(self, content: bytes) -> None:
        self.lines: dict[Path, int] = {}
        self._values, self._problems = 0, dict[str, None]()  # an alias would repeat a problem
        if len(content) > MAX_BYTES:
            raise Refused("The file is larger than 20 MB.")
        try:
            root = libyaml.compose(content) or YAML(typ="safe", pure=True).compose(content)
        except YAMLError as error:
            raise Refused(_worded(error, content)) from None
        except RecursionError:
            raise Refused(f"The file is nested more than {_MAX_DEPTH} deep.") from None
        self.data: Any = None if root is None else self._build(root, ())
        if self._problems:
            raise Refused(*self._problems)

    def _refuse(self, node: Node, message: str) -> None:
        self._problems[f"line {node.start_mark.line + 1}: {message}"] = None

    def _build(self, node: Any, path: Path) -> Any:
        self._values += 1
        self.lines.setdefault(path, node.start_mark.line + 1)
        if len(path) > _MAX_DEPTH or self._values > _MAX_VALUES:
            raise Refused(
                f"The file is nested more than {_MAX_DEPTH} deep, or its aliases make it too large."
            )
        if node.id == "mapping":
            return self._mapping(node, path)
        if node.id == "sequence":
            return [self._build(item, (*path, index)) for index, item in enumerate(node.value)]
        try:
            return _scalar(node)
        except ValueError as error:
            self._refuse(node, str(error))
            return None

    def _mapping(self, node: Any, path: Path) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str) or (
                node.flow_style and value_node.value == "" and not value_node.style
            ):
                self._refuse(key_node, _UNQUOTED)
            elif key in own:
                self._refuse(
                    key_node, f'The key "{key}" is repeated; it is also on line {self.lines[(*path, key)]}.'
                )
            elif key_node.tag == _TAG + "merge":
                merged = self._build(value_node, path)
                for base in merged if isinstance(merged, list) else [merged]:
                    if isinstance(base, dict):
                        inherited = base | inherited
                    else:
                        self._refuse(key_node, "<< takes a map or a list of maps.")
            else:
                self.lines[(*path, key)] = line
                own[key] = self._build(value_node, (*path, key))
        return inherited | own


def _scalar(node: Node) -> Any:
    kind, text = str(node.tag).removeprefix(_TAG), node.value
    if kind == "null":
        return None
    if kind == "bool":
        return text.lower() == "true"
    # 007 and +31201234567 are codes, and as numbers they would lose their first characters.
    if kind in ("int", "float") and not re.match(r"0[0-9]|\+", text):
        try:
            return int(text, 0) if kind == "int" else Decimal(text)
        except (ValueError, InvalidOperation):
            raise ValueError(f"{text[:40]} is not a number that JSON can hold.") from None
    if kind not in ("str", "int", "float", "timestamp", "value"):
        raise ValueError(f"The tag {kind} is not supported.")
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON writes 😀 as two escapes


def _worded(error: YAMLError, content: bytes) -> str:
    # Not str(error): that quotes the line, which may hold a secret.
    if mark := getattr(error, "problem_mark", None):
        problem = str(getattr(error, "problem", "")).replace("character '\\t'", "a tab (indent with spaces)")
        if pasted := _NO_BREAK_SPACE.search(content):
            line = content.count(b"\n", 0, pasted.end()) + 1
            problem += f". Line {line} has a no-break space where YAML needs a plain one"
        return f"line {mark.line + 1}: This is not valid YAML: {problem}."
    return f"The file is not UTF-8 text (at position {getattr(error, 'position', 0)}). Save it as UTF-8."


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_decimal(representer: _Representer, number: Decimal) -> Any:
    text = str(number)
    return representer.represent_scalar(_TAG + ("int" if text.lstrip("-").isdigit() else "float"), text)


_Representer.add_representer(Decimal, _represent_decimal)


def dump(data: Any) -> str:
    yaml, text = YAML(pure=True), io.StringIO()
    yaml.Representer, yaml.width = _Representer, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(data, text)
    return text.getvalue()
