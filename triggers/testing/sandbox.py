"""Gives tests their definitions, in a database in memory, without the installation's own or any secret."""

import base64
import random
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import UserSettingsHolder, settings
from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction
from django.db.backends.sqlite3.base import DatabaseWrapper

from fluxo.core.credentials.types import credential_types
from fluxo.core.definitions import cache
from fluxo.core.definitions.document import apply_document
from fluxo.core.models import Organization

# Every way to authenticate a webhook takes a secret of this form.
_STAND_IN = "whsec_" + base64.b64encode(b"a stand-in for a secret").decode()


@contextmanager
def sandbox() -> Iterator[None]:
    """Make an empty database in memory this thread's. Its tables come from the models: migrating takes seconds."""
    real = connections[DEFAULT_DB_ALIAS]
    private = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:", "OPTIONS": {}}
    own = connections[DEFAULT_DB_ALIAS] = DatabaseWrapper(real.settings_dict | private, DEFAULT_DB_ALIAS)
    cache.forget()
    try:
        with _own_settings():
            with own.schema_editor() as editor:
                for model in apps.get_models():
                    if model._meta.managed and not model._meta.proxy:
                        editor.create_model(model)
            yield
    finally:
        connections[DEFAULT_DB_ALIAS] = real
        cache.forget()
        if own.connection:
            own.connection.close()  # Django itself never closes a database in memory


@contextmanager
def _own_settings() -> Iterator[None]:
    """Django's `override_settings` would read the real key at its end, which creates one in FLUXO_HOME."""
    lazy: Any = settings
    real = lazy._wrapped
    lazy._wrapped = UserSettingsHolder(real)
    settings.SECRET_KEY, settings.REDIS_URL = secrets.token_urlsafe(), ""
    settings.FLUXO_FOLDER_ROOTS = [Path("/")]
    try:
        yield
    finally:
        lazy._wrapped = real


@contextmanager
def fresh_start() -> Iterator[None]:
    """Undo afterwards what one test stores, and give its backoffs the same jitter every time."""
    state = random.getstate()
    random.seed(0)
    try:
        with transaction.atomic():
            yield
            connection.set_rollback(True)
    finally:
        random.setstate(state)


def load(document: dict[str, Any]) -> Organization:
    """Apply the definitions in the sandbox. Raises `Refused`."""
    if isinstance(credentials := document.get("credentials"), dict):
        document = document | {"credentials": {name: _complete(own) for name, own in credentials.items()}}
    return apply_document(document, actor="fluxo test", needs_secrets=False).organization


def _complete(entry: Any) -> Any:
    """Stand in for the secrets that come from the environment, or that an export left out."""
    if not (isinstance(entry, dict) and (kind := credential_types.get(str(entry.get("type"))))):
        return entry
    if kind.name == "secret":
        return _with_stand_ins({"value": {"env": ""}} | entry)
    return {name: {"env": name} for name in kind.secret_fields} | entry


def _with_stand_ins(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return _STAND_IN if list(value) == ["env"] else {key: _with_stand_ins(own) for key, own in value.items()}
