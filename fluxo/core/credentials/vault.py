"""Encryption. The first key seals and any key opens, which is what makes rotation possible."""

import base64
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings

from fluxo import jsontext

# Whatever else keeps sealed data adds a function here, which `rotate-key` calls to seal that data again.
resealers: list[Callable[[], object]] = []


class CredentialError(Exception):
    """A credential cannot be used. The message says what to do, and holds no secret."""


@lru_cache(maxsize=4)
def _fernet(*keys: str) -> MultiFernet:
    derived = (HKDF(SHA256(), 32, salt=None, info=b"fluxo credentials").derive(key.encode()) for key in keys)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in derived])


def _keys() -> MultiFernet:
    return _fernet(str(settings.SECRET_KEY), *settings.SECRET_KEY_FALLBACKS)


def seal(data: Any) -> str:
    return _keys().encrypt(jsontext.encode(data)).decode()


def unseal(sealed: str) -> Any:
    try:
        return jsontext.loads(_keys().decrypt(sealed))
    except InvalidToken:
        raise CredentialError(
            "A secret was encrypted with another FLUXO_SECRET_KEY. "
            "Add that key to FLUXO_OLD_SECRET_KEYS, or enter the secret again."
        ) from None
