"""An organization's environments, credentials and types, cached until a definition changes."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from fluxo.core.credentials.store import open_credential
from fluxo.core.credentials.types import Credential
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.definitions import cache
from fluxo.core.models import Credential as CredentialRow
from fluxo.core.models import DataType, Definition, Environment, Group, Organization
from fluxo.core.variables import Variables, credential_named_by
from fluxo.masking import Masker
from fluxo.schema.problems import Problem, unknown
from fluxo.schema.types import Types


class Catalog:
    def __init__(self, organization: Organization) -> None:
        self.organization = organization
        self.zone = ZoneInfo(organization.timezone)
        self._variables: dict[str, Variables] = {}
        self._opened: dict[tuple[str, str], Credential] = {}

    def _rows(self, model: type[Definition]) -> dict[str, Any]:
        return {
            row.slug: row
            for row in model._default_manager.filter(organization=self.organization, removed_at=None)
        }

    @cached_property
    def environments(self) -> dict[str, Environment]:
        return self._rows(Environment)

    @cached_property
    def credentials(self) -> dict[str, CredentialRow]:
        return self._rows(CredentialRow)

    @cached_property
    def groups(self) -> dict[str, Group]:
        return self._rows(Group)

    @cached_property
    def types(self) -> Types:
        return Types({slug: row.definition for slug, row in self._rows(DataType).items()})

    def credential(self, slug: str, environment: str) -> Credential:
        """Return a decrypted credential. Raises `CredentialError`."""
        if (slug, environment) not in self._opened:
            if slug not in self.credentials:
                raise CredentialError(f'The credential "{slug}" no longer exists.')
            self._opened[slug, environment] = open_credential(self.credentials[slug], environment)
        return self._opened[slug, environment]

    def variables(self, environment: str) -> Variables:
        """Return an environment's variables. Raises `CredentialError` if a secret one cannot be decrypted."""
        if environment not in self._variables:
            row = self.environments.get(environment)
            values = dict(row.definition.get("variables", {})) if row else {}
            secret = {name: slug for name, value in values.items() if (slug := credential_named_by(value))}
            values |= {name: self.credential(slug, environment).fields.value for name, slug in secret.items()}
            self._variables[environment] = Variables(values, secret, Masker(values[name] for name in secret))
        return self._variables[environment]

    def credential_problems(
        self, slug: str, types: Sequence[str], environment: str | None = None
    ) -> Iterator[Problem]:
        if slug not in self.credentials:
            yield Problem((), unknown("credential", slug, self.credentials))
            return
        definition = self.credentials[slug].definition
        if definition["type"] not in types:
            yield Problem((), f'"{slug}" is of type {definition["type"]}; this needs {" or ".join(types)}.')
        elif environment and environment not in definition.get("environments", [environment]):
            yield Problem((), f'The credential "{slug}" has no value for the environment {environment}.')


def catalog(organization_id: int) -> Catalog:
    return cache.cached(
        (Catalog, organization_id), lambda: Catalog(Organization.objects.get(pk=organization_id))
    )


def find_organization(key_or_slug: str) -> Organization | None:
    return cache.cached((Organization, key_or_slug), lambda: Organization.find(key_or_slug))
