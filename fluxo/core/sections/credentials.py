from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from fluxo import jsontext
from fluxo.core.catalog import catalog
from fluxo.core.credentials import vault
from fluxo.core.credentials.store import SHARED, Places, fields_in, places, rate_key
from fluxo.core.credentials.types import CredentialType, credential_types
from fluxo.core.definitions.sections import UNKNOWN, Edit, Section, sections
from fluxo.core.models import Credential, Grant
from fluxo.schema import specs
from fluxo.schema.problems import Problem, Refused, unknown

_STAND_IN = "https://unknown.invalid"  # a secret can be a whole URL, which the check of a feed parses


class Frame(specs.Spec):
    """The keys that every credential has, besides the fields of its type."""

    type: Annotated[str, AfterValidator(credential_types.check)]
    hosts: specs.Hosts = Field(
        [], description="Send it to these hosts only, such as erp.example.com or *.example.com."
    )
    rate: specs.Rate | None = Field(
        None,
        description="Over all workers, at most this many attempts or pages with it begin in any such period.",
    )
    environments: dict[specs.Name, dict[str, Any] | None] = {}


@sections.register
class Credentials(Section[Credential]):
    name, singular, order, model, spec = "credentials", "credential", 30, Credential, Frame

    def read(self, row: Credential, data: Any) -> dict[str, Any]:
        frame = Frame.read(_frame_of(data) if isinstance(data, dict) else data)
        kind = credential_types[frame.type]
        given = places(data, kind)
        secret_fields = kind.secret_fields
        stored = _stored_secrets(row) if row.definition.get("type") == frame.type else {}
        shown: Places = {}
        secrets: Places = {}
        guessed = _fill_unknown(given, places(row.definition, kind), stored)
        for place, fields in given.items():
            fields = {key: value for key, value in fields.items() if value is not None}
            shown[place] = {key: value for key, value in fields.items() if key not in secret_fields}
            secrets[place] = stored.get(place, {}) | {key: fields[key] for key in secret_fields & set(fields)}
        found = dict.fromkeys(_field_problems(kind, given, shown, secrets))
        if problems := [each for each in found if not (guessed and _may_be_about(each, guessed))]:
            raise Refused(*problems)
        secrets = {place: fields for place, fields in secrets.items() if fields}
        if secrets != stored or not row.sealed or row.definition.get("type") != frame.type:
            row.sealed = vault.seal(secrets)
        entry = {"type": frame.type, **shown.pop(SHARED), "hosts": frame.hosts, "environments": shown}
        if frame.rate:
            entry[rate_key(kind)] = frame.rate.data()
        return {key: value for key, value in jsontext.normalise(entry).items() if value not in ([], {})}

    def save(self, edit: Edit[Credential]) -> list[str]:
        same_secret = Credential.objects.filter(pk=edit.row.pk, sealed=edit.row.sealed).exists()
        edit.row.save()
        return [] if same_secret or edit.before is None else ["changed its secret"]

    def check(self, row: Credential) -> Iterable[Problem]:
        known = catalog(row.organization_id).environments
        for name in row.definition.get("environments", {}):
            if name not in known:
                yield Problem(("environments", name), unknown("environment", name, known))

    def remove(self, row: Credential) -> None:
        row.sealed = ""
        Grant.objects.filter(credential=row).delete()
        super().remove(row)


def _fill_unknown(given: Places, shown: Places, secrets: Places) -> set[str]:
    """Give each `UNKNOWN` field its stored value, or else a stand-in. Return the names of those with a stand-in."""
    guessed = set()
    for place, fields in given.items():
        known = shown.get(place, {}) | secrets.get(place, {})
        for key in [key for key, value in fields.items() if value is UNKNOWN]:
            fields[key] = known.get(key, _STAND_IN)
            guessed |= {key} - set(known)
    return guessed


def _may_be_about(problem: Problem, fields: set[str]) -> bool:
    path = problem.path[2:] if problem.path[:1] == ("environments",) else problem.path
    return not path or path[0] in fields


def _frame_of(data: dict[str, Any]) -> dict[str, Any]:
    frame = {key: data[key] for key in ("type", "hosts", "environments") if key in data}
    kind = credential_types.get(str(data.get("type")))
    return frame | {"rate": data.get("fluxo.rate", data.get(rate_key(kind)) if kind else None)}


def _stored_secrets(row: Credential) -> Places:
    # Secrets under a lost key are gone, and entering them again must work.
    with suppress(vault.CredentialError):
        return dict(vault.unseal(row.sealed))
    return {}


def _field_problems(kind: CredentialType, given: Places, shown: Places, secrets: Places) -> Iterator[Problem]:
    for environment in [place for place in given if place != SHARED] or [SHARED]:
        try:
            kind.Fields.read(fields_in(environment, shown, secrets))
        except Refused as refusal:
            for problem in refusal.problems:
                is_shared = environment == SHARED or (problem.path[:1] and problem.path[0] in given[SHARED])
                yield problem if is_shared else problem.under("environments", environment)
