"""Finds the `:name` parameters of a statement, by each engine's rules for quotes and comments."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_WORD = r"(?P<word>[A-Za-z_\x80-\U0010ffff][\w$\x80-\U0010ffff]*)"
_COMMON = r"(?P<space>\s+)|(?P<cast>::)|(?P<parameter>:[^\W\d]\w*)"
_TOKENS = {
    "postgresql": rf"""(?P<comment>--[^\n\r]*)|(?P<nesting>/\*)
        |(?P<text>[eE]'(?:[^'\\]|\\.|'')*+'|'(?:[^']|'')*+'|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag))
        |(?P<name>"(?:[^"]|"")*+")|(?P<unclosed>[eE]?'|"|\$(?:[^\W\d]\w*)?\$)|(?P<numbered>\$\d+)
        |{_COMMON}|{_WORD}|(?P<sign>.)""",
    "mysql": rf"""(?P<comment>(?:--(?=[\x00-\x20]|\Z)|\#)[^\n]*|/\*.*?\*/)
        |(?P<text>'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.|"")*+")
        |(?P<name>`(?:[^`]|``)*+`)|(?P<unclosed>['"`]|/\*)|(?P<numbered>\?)
        |{_COMMON}|{_WORD}|(?P<sign>.)""",
}
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_BLANK = ("space", "comment")


class BadStatement(ValueError):
    pass


@dataclass(frozen=True)
class Token:
    sort: str  # a group's name in `_TOKENS`
    text: str


@dataclass(frozen=True)
class Statement:
    """One statement, without the semicolon that may have ended it."""

    tokens: tuple[Token, ...]

    @property
    def names(self) -> list[str]:
        """The parameters, each once, in the order of their first use."""
        return list(dict.fromkeys(token.text[1:] for token in self.tokens if token.sort == "parameter"))

    @property
    def code(self) -> list[Token]:
        """The tokens without spaces and comments."""
        return [token for token in self.tokens if token.sort not in _BLANK]

    def text(self, placeholder: Callable[[str], str] = ":{}".format) -> str:
        """Write the statement. Added spaces keep `1-:n`, and MySQL's `1--:n`, from starting a comment."""
        parts: list[str] = []
        for token in self.tokens:
            if token.sort == "parameter":
                parts.append(f" {placeholder(token.text[1:])} ")
            elif token.text == "-" and parts and parts[-1].endswith("-"):
                parts.append(" -")
            else:
                parts.append(token.text)
        return "".join(parts)


def parse(query: str, engine: str) -> Statement:
    """Raises `BadStatement`."""
    if "\0" in query:
        raise BadStatement("A query cannot hold a NUL character.")
    tokens, depth, ended = [], 0, False
    for token in _tokens(query, engine):
        if token.sort == "unclosed":
            raise BadStatement(f"The query has a {token.text} that is never closed.")
        if token.sort == "numbered":
            raise BadStatement(f"Write a parameter as :name, not as {token.text}.")
        if token.text == ";":
            ended = True
        elif not ended:
            tokens.append(token)
        elif token.sort not in _BLANK:
            raise BadStatement("The query must be one statement.")
        depth += {"(": 1, ")": -1}.get(token.text, 0)
        if depth < 0:
            break
    if depth:
        raise BadStatement("The query's parentheses do not match.")
    if not (statement := Statement(tuple(tokens))).code:
        raise BadStatement("The query is empty.")
    return statement


def quoted(name: str, engine: str) -> str:
    mark = "`" if engine == "mysql" else '"'
    return mark + name.replace(mark, mark * 2) + mark


def _tokens(query: str, engine: str) -> Iterator[Token]:
    pattern, at = re.compile(_TOKENS[engine], re.VERBOSE | re.DOTALL), 0
    while found := pattern.match(query, at):
        sort, end = str(found.lastgroup), found.end()
        if sort == "nesting":
            sort, end = _nested_comment(query, at)
        yield Token(sort, query[at:end])
        at = end


def _nested_comment(query: str, start: int) -> tuple[str, int]:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(query, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return "comment", edge.end()
    return "unclosed", start + 2
