"""The sections for environments, groups and types."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field, TypeAdapter

from fluxo.core.catalog import catalog
from fluxo.core.definitions.sections import Section, sections
from fluxo.core.models import DataType, Environment, Group
from fluxo.core.sections import credentials  # noqa: F401
from fluxo.core.variables import credential_named_by
from fluxo.schema import specs, types
from fluxo.schema.problems import Problem, Refused


class EnvironmentSpec(specs.Spec):
    variables: dict[specs.Identifier, Any] = Field(
        {},
        description="Read as {Env.name}. One that names a credential is masked everywhere.",
        json_schema_extra={"x-widget": "variables", "x-choices": "credentials"},
    )


@sections.register
class Environments(Section[Environment]):
    name, singular, order, model, spec = "environments", "environment", 10, Environment, EnvironmentSpec

    def check(self, row: Environment) -> Iterable[Problem]:
        known = catalog(row.organization_id)
        for name, value in row.definition.get("variables", {}).items():
            if isinstance(value, dict) and list(value) == ["env"]:
                yield Problem(
                    ("variables", name),
                    "Only a credential can come from {env: NAME}; name one with {credential: NAME}.",
                )
            elif credential := credential_named_by(value):
                problems = known.credential_problems(credential, ("secret",), row.slug)
                yield from (problem.under("variables", name) for problem in problems)


class GroupSpec(specs.Spec):
    pass


@sections.register
class Groups(Section[Group]):
    name, singular, order, model, spec = "groups", "group", 20, Group, GroupSpec

    def remove(self, row: Group) -> None:
        row.members.clear()
        super().remove(row)


@sections.register
class Types(Section[DataType]):
    name, singular, order, model = "types", "type", 40, DataType
    slug_type = TypeAdapter(specs.Identifier)

    def read(self, row: DataType, data: Any) -> dict[str, Any]:
        if row.slug in types.BUILT_IN:
            raise Refused(f"{row.slug} is a built-in type; choose another name.")
        return types.read_schema(data)

    def check(self, row: DataType) -> Iterable[Problem]:
        return catalog(row.organization_id).types.problems_in(row.definition)
