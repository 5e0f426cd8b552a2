"""The `fluxo` command, which is also manage.py."""

import gc
import io
import os
import sys

from fluxo import __version__
from fluxo.processes import garbage

_NEED_NO_HOME = {"schedule", "schema", "test", "help", "--help", "-h", "check"}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fluxo.settings")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # exports and JSON logs are UTF-8, whatever the locale
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    command = sys.argv[1] if len(sys.argv) > 1 else "help"
    if command in ("version", "--version"):
        print(__version__)
        return

    gc.disable()  # starting up makes no garbage, so looking for some is wasted time
    import django
    from django.conf import settings
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    from fluxo import home

    try:
        folder = settings.FLUXO_HOME
        is_remote = any(argument.partition("=")[0] == "--url" for argument in sys.argv)
        if (
            command not in _NEED_NO_HOME
            and not is_remote
            and "sqlite" in settings.DATABASES["default"]["ENGINE"]
        ):
            home.make(folder)
    except (ValueError, OSError, ImproperlyConfigured) as error:
        sys.exit(f"A setting is wrong: {error}")
    django.setup()
    garbage.collect_seldom()
    execute_from_command_line(
        ["fluxo", command.replace("-", "_") if command[0] != "-" else command, *sys.argv[2:]]
    )
