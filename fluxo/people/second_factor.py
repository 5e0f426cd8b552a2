"""What Fluxo does to allauth's authenticators: an app's secret, and the seed of the recovery codes."""

from contextlib import suppress

from allauth.mfa.models import Authenticator
from django.contrib.auth.models import User
from django.db import transaction

from fluxo.core.credentials import vault

_SEALED = ("secret", "seed")


def is_on(user: User) -> bool:
    return bool(Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).exists())


def remove(user: User) -> None:
    Authenticator.objects.filter(user=user).delete()


def _reseal() -> None:
    for pk in list(Authenticator.objects.values_list("pk", flat=True)):
        # One that is left from a lost key cannot be saved, and must not stop the rotation.
        with suppress(vault.CredentialError), transaction.atomic():
            for row in Authenticator.objects.select_for_update().filter(pk=pk):
                row.data |= {
                    key: vault.seal(vault.unseal(row.data[key])) for key in _SEALED if key in row.data
                }
                row.save(update_fields=["data"])


vault.resealers.append(_reseal)
