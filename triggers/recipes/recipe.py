"""A recipe is an ordinary Fluxo file in `library`, with a card beside it that says what to ask for."""

import copy
import tomllib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path as File
from typing import Any, Literal

from fluxo.core.definitions.yaml_file import Document
from fluxo.schema import specs
from fluxo.schema.problems import Path

LIBRARY = File(__file__).with_name("library")
ENVIRONMENT = "Production"  # the only one in a recipe's file


class CredentialQuestion(specs.Spec):
    label: str
    help: str = ""
    asks: list[str]  # the fields of a new credential; the file gives the others


class ValueQuestion(specs.Spec):
    label: str
    help: str = ""
    at: list[str] = []  # dotted paths in the file; by default the variable that has the question's name
    format: Literal["text", "long", "email", "url", "number"] = "text"
    prefilled: bool = False  # whether the file's value is a usable default, or only an example


class Card(specs.Spec):
    title: str
    summary: str
    before: list[str] = []  # what to do once it is added, before its triggers are enabled
    after: list[str] = []  # and after, since a disabled webhook refuses calls
    table: str = ""  # the statement that makes the table to which it writes
    limits: str = ""
    sends_mail: bool = False
    credentials: dict[str, CredentialQuestion] = {}
    groups: dict[str, str] = {}  # their labels
    values: dict[str, ValueQuestion] = {}


@dataclass
class Recipe:
    slug: str
    card: Card

    @property
    def file(self) -> File:
        return LIBRARY / f"{self.slug}.yaml"

    @cached_property
    def _data(self) -> dict[str, Any]:
        return dict(Document(self.file.read_bytes()).data)

    def document(self) -> dict[str, Any]:
        """Return a copy of the file's data, which the caller may change."""
        return copy.deepcopy(self._data)

    def names_in(self, section: str) -> list[str]:
        return list(self._data.get(section, ()))

    @property
    def variables(self) -> list[str]:
        return list(self._data["environments"][ENVIRONMENT].get("variables", ()))

    def places_of(self, value: str) -> list[Path]:
        """Return where in the file the answer for this value goes."""
        dotted = self.card.values[value].at or [f"environments.{ENVIRONMENT}.variables.{value}"]
        return [tuple(int(step) if step.isdigit() else step for step in each.split(".")) for each in dotted]


@cache
def recipes() -> dict[str, Recipe]:
    cards = {file.stem: Card.read(tomllib.loads(file.read_text("utf-8"))) for file in LIBRARY.glob("*.toml")}
    return {slug: Recipe(slug, cards[slug]) for slug in sorted(cards, key=lambda slug: cards[slug].title)}
