from typing import Any

from fluxo.core import secret_key
from fluxo.core.credentials import vault
from fluxo.core.credentials.store import reseal_all
from fluxo.core.management.base import FluxoCommand


class Command(FluxoCommand):
    help = "Encrypt all credentials under FLUXO_SECRET_KEY. The old key must be in FLUXO_OLD_SECRET_KEYS."

    def handle(self, **options: Any) -> None:
        for reseal in vault.resealers:
            reseal()
        self.stdout.write(f"Credentials encrypted under the current key: {reseal_all()}.")
        secret_key.adopt()
