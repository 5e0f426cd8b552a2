"""Refuses a secret key other than the one that the database's secrets were encrypted with."""

from contextlib import suppress

from django.conf import settings
from django.db import transaction
from django.utils.crypto import salted_hmac

from fluxo.core.credentials import vault
from fluxo.core.models import Credential
from fluxo.db import bulk
from fluxo.schema.problems import Refused
from fluxo.work.models import Counter

_PREFIX = "key:"
_WAY_ON = (
    "To change keys, give the earlier one in FLUXO_OLD_SECRET_KEYS and run `fluxo rotate-key`. "
    "If it is lost, run `fluxo setup --other-key` and enter the credentials again."
)


def fingerprint(key: str) -> str:
    return salted_hmac("fluxo backup", "", secret=key, algorithm="sha256").hexdigest()[:16]


def configured() -> list[str]:
    """The fingerprints of the current key, and then of the earlier ones."""
    return [fingerprint(key) for key in (str(settings.SECRET_KEY), *settings.SECRET_KEY_FALLBACKS)]


def check() -> None:
    """Every key that was used since the last rotation must be at hand. The current one joins them."""
    used = {row.name.removeprefix(_PREFIX) for row in Counter.objects.filter(name__startswith=_PREFIX)}
    # The first release noted no keys, so there the credentials have to tell.
    sealed = [] if used else list(Credential.objects.exclude(sealed="").values_list("sealed", flat=True))
    path = settings.FLUXO_SECRET_KEY_FILE
    if path and (used or sealed) and not path.exists() and not settings.SECRET_KEY_FALLBACKS:
        raise Refused(
            f"The secret key of this database is missing. Put {path} back, or set FLUXO_SECRET_KEY. {_WAY_ON}"
        )
    if not used <= set(configured()) or (sealed and not any(map(_opens, sealed))):
        where = path or "FLUXO_SECRET_KEY"
        raise Refused(f"The secret key in {where} is not the one that this database was used with. {_WAY_ON}")
    if (current := configured()[0]) not in used:
        bulk.insert([Counter(_PREFIX + current)], skip_existing=True)


def _opens(sealed: str) -> bool:
    with suppress(vault.CredentialError):
        vault.unseal(sealed)
        return True
    return False


@transaction.atomic
def adopt() -> None:
    """From now on, the current key is the only one that is needed."""
    Counter.objects.filter(name__startswith=_PREFIX).delete()
    Counter.objects.create(name=_PREFIX + configured()[0])
