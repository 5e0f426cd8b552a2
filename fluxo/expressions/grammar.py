"""Parses the text of an expression into a tree of nodes."""

import difflib
import re
from decimal import Decimal
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from fluxo.expressions import nodes
from fluxo.expressions.errors import ExpressionSyntaxError, MismatchError
from fluxo.expressions.functions import FUNCTIONS, compile_pattern

MAX_LENGTH = 4000
MAX_DEPTH = 64

_GRAMMAR = r"""
?start: either
?either: both (_OR both)*
?both: negation (_AND negation)*
?negation: _NOT negation -> opposite
         | comparison
?comparison: sum ((COMPARE | IN | NOT_IN) sum)?
?sum: product ((PLUS | MINUS) product)*
?product: signed (TIMES signed)*
?signed: MINUS signed -> negative
       | atom
?atom: NUMBER -> number
     | TEXT -> text
     | NAME -> word
     | NAME "(" _items? ")" -> call
     | "[" _items? "]" -> items
     | "{" KEY ("." KEY | "[" (INDEX | TEXT) "]")* "}" -> reference
     | "(" either ")"
_items: either ("," either)*

_OR.2: /or\b/i
_AND.2: /and\b/i
_NOT.2: /not\b/i
IN.2: /in\b/i
NOT_IN.3: /not\s+in\b/i
COMPARE: "==" | "!=" | "<=" | ">=" | "<" | ">"
PLUS: "+"
MINUS: "-"
TIMES: "*" | "/"
NAME: /[A-Za-z_][A-Za-z0-9_]*/
KEY: /[^\s.,:;=<>!+*\/\\|&(){}\[\]"']+/
NUMBER: /[0-9]+(\.[0-9]+)?/
INDEX: /-?[0-9]{1,9}/
TEXT: /"(\\.|[^"\\])*"/s | /'(\\.|[^'\\])*'/s
%ignore /\s+/
"""
_WORDS = {"true": True, "false": False, "null": None}
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"', "'": "'"}
_PLAIN_NODES = {"either": nodes.Or, "both": nodes.And, "opposite": nodes.Not, "items": nodes.ListOf}
_HINTS = {"=": "compare with ==", "&": "write and", "|": "write or", "!": "write not"} | dict.fromkeys(
    "“”‘’",  # noqa: RUF001
    "use straight quotes",
)
# By how the text up to the mistake ends.
_HINTS_IN_BRACES = {
    r"\{\{$": "a reference has single braces, as in {Item.id}",
    r"\{=$": "this is an expression already, so leave out {= and its }",
    r"\{\s*\w+\($": "only the reference goes in braces, as in length({Item.lines})",
}


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", propagate_positions=True)


def read(source: str) -> nodes.Node:
    if len(source) > MAX_LENGTH:
        raise ExpressionSyntaxError(
            f"An expression has at most {MAX_LENGTH:,} characters; too long", MAX_LENGTH
        )
    try:
        tree = _parser().parse(source)
    except UnexpectedInput as error:
        raise _worded(error, source) from None
    return _build(tree, source, depth=1)


def _worded(error: UnexpectedInput, source: str) -> ExpressionSyntaxError:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return ExpressionSyntaxError("The expression ends too early", len(source))
    offset = error.pos_in_stream or 0
    found = source[offset]
    if found in "\"'" and not isinstance(error, UnexpectedToken):
        return ExpressionSyntaxError("A quote is never closed", offset)
    advice = next(
        (said for sign, said in _HINTS_IN_BRACES.items() if re.search(sign, source[: offset + 1])), None
    )
    hint = f" ({advice})" if (advice := advice or _HINTS.get(found)) else ""
    word = error.token[:20] if isinstance(error, UnexpectedToken) else found
    return ExpressionSyntaxError(f"Unexpected {word!r}{hint}", offset)


def _unquote(token: str) -> str:
    # Unknown escapes stay as typed, so that "\d" reaches a regular expression.
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), token[1:-1], flags=re.DOTALL)


def _path_step(token: Token) -> str | int:
    if token.type == "INDEX":
        return int(token)
    return _unquote(token) if token.type == "TEXT" else str(token)


def _build(tree: Tree[Token], source: str, depth: int) -> nodes.Node:
    offset = tree.meta.start_pos
    if depth > MAX_DEPTH:
        raise ExpressionSyntaxError(f"The expression is nested more than {MAX_DEPTH} deep", offset)
    text = source[offset : tree.meta.end_pos]
    tokens = [child for child in tree.children if isinstance(child, Token)]
    operands = tuple(_build(child, source, depth + 1) for child in tree.children if isinstance(child, Tree))
    match tree.data:
        case "number":
            return nodes.Literal(text, (), Decimal(tokens[0]) if "." in tokens[0] else int(tokens[0]))
        case "text":
            return nodes.Literal(text, (), _unquote(tokens[0]))
        case "word":
            return _word(tokens[0], offset)
        case "reference":
            return nodes.Reference(text, (), tuple(map(_path_step, tokens)))
        case "call":
            return _call(tokens[0], text, operands, offset)
        case "comparison":
            return nodes.Comparison(text, operands, " ".join(tokens[0].lower().split()))
        case "sum" | "product":
            return nodes.Arithmetic(text, operands, tuple(map(str, tokens)))
        case "negative":
            return nodes.Negative(text, operands)
    return _PLAIN_NODES[tree.data](text, operands)


def _word(word: str, offset: int) -> nodes.Node:
    if word.lower() in _WORDS:
        return nodes.Literal(str(word), (), _WORDS[word.lower()])
    if word == "now":
        return nodes.Call("now", (), FUNCTIONS["now"])
    raise ExpressionSyntaxError(f"Unknown word {word} (text goes in quotes, a reference in braces)", offset)


def _call(name: str, text: str, operands: tuple[nodes.Node, ...], offset: int) -> nodes.Node:
    function = FUNCTIONS.get(name.lower())
    if function is None:
        nearest = difflib.get_close_matches(name.lower(), FUNCTIONS, n=1)
        hint = f" (did you mean {nearest[0]}?)" if nearest else ""
        raise ExpressionSyntaxError(f"Unknown function {name}{hint}", offset)
    if not function.takes(len(operands)):
        raise ExpressionSyntaxError(f"Wrong number of arguments for {function.usage}", offset)
    if function.name in ("matches", "extract") and isinstance(pattern := operands[1], nodes.Literal):
        try:
            compile_pattern(str(pattern.value))
        except MismatchError:
            raise ExpressionSyntaxError(
                f"RE2 cannot read the regular expression in {function.name}", offset
            ) from None
    return nodes.Call(text, operands, function)
