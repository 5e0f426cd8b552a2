"""The product's settings, on a throwaway database. FLUXO_TEST_DATABASE=postgres picks the scaled set-up."""

import gc
import os

from tests.support import servers

gc.set_threshold(20_000)  # as in the product, and from the start, since importing makes little garbage
for name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL", "FLUXO_PUBLIC_URL", "FLUXO_FOLDER_ROOTS"):
    os.environ.pop(name, None)
os.environ.update(
    FLUXO_HOME=str(servers.scratch_folder()),
    DJANGO_ALLOW_ASYNC_UNSAFE="1",  # Playwright keeps an event loop in the test's thread
    FLUXO_SECRET_KEY="for tests only",
    FLUXO_ALLOW_NETWORKS="127.0.0.1/32",
)
# With several test processes, the one that only hands out tests needs no servers, but starting them is cheap.
if servers.SCALED:
    os.environ.update(
        DATABASE_URL=servers.shared_postgres().url("tests"), REDIS_URL=servers.shared_redis().url
    )

from fluxo.settings import *  # noqa: E402, F403
from fluxo.settings import DATABASES  # noqa: E402

if not servers.SCALED:
    DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"
WHITENOISE_AUTOREFRESH = True  # or else each new test client would list all static files
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
