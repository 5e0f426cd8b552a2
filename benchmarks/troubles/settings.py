from fluxo.settings import *  # noqa: F403
from fluxo.settings import INSTALLED_APPS

INSTALLED_APPS += ["benchmarks.troubles.package.BadPackage"]
