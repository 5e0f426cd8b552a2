"""Test connection: one cheap request for each service that a credential is meant for."""

from collections.abc import Callable, Iterable

from fluxo.core.credentials.types import Credential
from fluxo.core.credentials.vault import CredentialError
from fluxo.masking import Masker
from fluxo.outbound import Deadline, OutboundError
from triggers.polling.source import PollFailed, Reconnect

Probe = Callable[[Credential], str]
_SECONDS = 20
_probes: dict[str, Probe] = {}


def register(service: str) -> Callable[[Probe], Probe]:
    """Register a probe: a function that says in a sentence what it reached."""
    return lambda probe: _probes.setdefault(service, probe)


def run(credential: Credential, services: Iterable[str]) -> str:
    """Run the probes and say what they reached. If one fails, a `CredentialError` gives all results."""
    reached, problems = [], []
    with Deadline(_SECONDS) as deadline:
        for service in services:
            try:
                reached.append(_probes[service](credential))
            except (PollFailed, CredentialError, OutboundError) as error:
                problems.append(
                    f"There was no response within {_SECONDS} s." if deadline.passed else _advice(error)
                )
    if problems:
        raise CredentialError(Masker(credential.secrets)(" ".join(dict.fromkeys(problems + reached))))
    return " ".join(reached)


def _advice(error: Exception) -> str:
    needs_advice = isinstance(error, Reconnect) and "reconnect" not in str(error).lower()
    return f"{error} Reconnect the credential." if needs_advice else str(error)
