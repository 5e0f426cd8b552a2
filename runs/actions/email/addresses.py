"""The recipients of an `email` step. Only commas that the author typed divide them, so a value cannot add one."""

import re
from collections.abc import Iterator
from email.utils import formataddr, unquote
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.core.mail.message import sanitize_address
from django.core.validators import validate_email

from fluxo.expressions import as_text, parse_template, show
from fluxo.expressions.files import one_line
from runs.actions.base import StepContext, StepError

_BETWEEN_COMMAS = re.compile(r'(?:"[^"]*"|[^,])+')
_LONGEST_NAME = 200


class Mailbox(NamedTuple):
    name: str
    address: str

    @property
    def on_the_wire(self) -> str:
        return sanitize_address(("", self.address), "utf-8")

    @property
    def header(self) -> str:
        return formataddr((self.name, self.on_the_wire))


def flattened(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield from value if isinstance(value, list) else [] if value is None else [value]


def mailboxes(step: StepContext, templates: list[str]) -> Iterator[Mailbox]:
    for template in templates:
        for part in [template] if "{=" in template else _BETWEEN_COMMAS.findall(template):
            typed = "".join(each for each in parse_template(part).parts if isinstance(each, str))
            for value in flattened([step.value(part.strip())]):
                if text := as_text(value).strip():
                    yield _mailbox(step, text, any_name="<" in typed)


def _mailbox(step: StepContext, text: str, *, any_name: bool) -> Mailbox:
    """Read one mailbox. Where the author typed the brackets, all before them is a name, whatever it holds."""
    name, address = "", text
    if text.endswith(">") and "<" in text:
        name, _, address = map(str.strip, text[:-1].rpartition("<"))
    try:
        validate_email(address)
        if any_name or not _hides_an_address(name):
            return Mailbox(one_line(unquote(name))[:_LONGEST_NAME], address)
    except ValidationError:
        pass
    raise StepError(f"{show(step.mask(text))} is not one email address.")


def _hides_an_address(name: str) -> bool:
    return "@" in name and bool(re.search(r"[,;<\s]", re.sub(r'"[^"]*"', "", name)))
