"""Checks XML against an XSD, which can neither import nor include anything from elsewhere."""

import io
import itertools
import re
import warnings
from functools import lru_cache
from typing import Any

from fluxo.schema.problems import Path, Problem, Refused
from fluxo.schema.types import MAX_ERRORS, shortened
from triggers.kinds.webhook import xml

_STEP = re.compile(r"/(?:\{[^}]*\}|[^/:]*:)?([^/\[]+)(?:\[(\d+)\])?")


@lru_cache(maxsize=64)
def compiled(text: str) -> Any:
    """Compile an XSD. Raises `Refused`."""
    import xmlschema  # slow to import, and few webhooks need it

    try:
        xml.read(text)
    except Refused as refusal:
        raise Refused(str(refusal).replace("The body", "The XSD")) from None
    try:
        with warnings.catch_warnings(action="ignore"):
            schema = xmlschema.XMLSchema(io.StringIO(text), allow="none", defuse="always")
    except (xmlschema.XMLSchemaException, SyntaxError) as error:
        said = str(getattr(error, "message", error)).partition("\n")[0].rstrip(".:")
        raise Refused(f"This XSD cannot be used: {said}. Fluxo never fetches a part of it.") from None
    if schema.warnings:
        raise Refused("This XSD imports or includes another, and Fluxo never fetches one. Make it one file.")
    return schema


def root_of(xsd: str) -> tuple[str | None, str]:
    """Return the name of the first element that it declares, and its namespace."""
    schema = compiled(xsd)
    return next(iter(schema.elements), None), schema.target_namespace


def problems(xsd: str, document: str) -> list[Problem]:
    """Check a document that `xml.read` accepted. The problems' paths start below the root element."""
    import xmlschema

    resource = xmlschema.XMLResource(io.StringIO(document), allow="none", defuse="never")
    try:
        errors = compiled(xsd).iter_errors(resource, use_location_hints=False)
        return [
            Problem(_path(error.path or ""), shortened(str(error.reason or error.message).rstrip(".")) + ".")
            for error in itertools.islice(errors, MAX_ERRORS)
        ]
    except (xmlschema.XMLSchemaException, ArithmeticError) as error:  # such as an unknown xsi:type
        return [Problem((), shortened(f"The XSD does not take this: {error}").partition("\n")[0])]


def _path(xpath: str) -> Path:
    steps = [(name, int(position) - 1) if position else (name,) for name, position in _STEP.findall(xpath)]
    return tuple(itertools.chain.from_iterable(steps[1:]))
