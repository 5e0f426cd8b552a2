"""Expressions and templates, each evaluation with a trace of its clauses."""

from fluxo.expressions.errors import EvaluationError, ExpressionError, ExpressionSyntaxError
from fluxo.expressions.expression import Expression, Outcome, parse
from fluxo.expressions.files import inline_content, is_file, make_file
from fluxo.expressions.functions import FUNCTIONS
from fluxo.expressions.nodes import Reference
from fluxo.expressions.scope import RESERVED_NAMES, Scope
from fluxo.expressions.templates import (
    Template,
    parse_template,
    placeholders_in,
    references_in,
    render_structure,
)
from fluxo.expressions.values import as_moment, as_text, show

__all__ = [
    "FUNCTIONS",
    "RESERVED_NAMES",
    "EvaluationError",
    "Expression",
    "ExpressionError",
    "ExpressionSyntaxError",
    "Outcome",
    "Reference",
    "Scope",
    "Template",
    "as_moment",
    "as_text",
    "inline_content",
    "is_file",
    "make_file",
    "parse",
    "parse_template",
    "placeholders_in",
    "references_in",
    "render_structure",
    "show",
]
