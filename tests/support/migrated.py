"""Empty, migrated databases. Migrating takes seconds, so the result is kept until a migration changes."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.support import installs, servers

_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "LD_LIBRARY_PATH")
_SCHEMA_FILES = ("fluxo/settings.py", *(f"{app}/**/migrations/*.*" for app in installs.PACKAGES))


def base_environment(home):
    return {name: os.environ[name] for name in _INHERITED if name in os.environ} | {"FLUXO_HOME": str(home)}


def copy_sqlite(program, path):
    """Write the database that this `fluxo` makes; for None, the one that the working tree makes."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    shutil.copy(_kept("sqlite", program, _build_sqlite) / "fluxo.sqlite3", path)


@cache
def postgres_template(program, postgres):
    """Return the name of a database on this server from which to make others."""

    def build(folder, command):
        url = postgres.url(postgres.create_database())
        _migrate(command, DATABASE_URL=url, FLUXO_HOME=str(servers.scratch_folder()))
        _client("pg_dump", "--file", folder / "fluxo.sql", url)

    dump = _kept(f"postgres{postgres.version}", program, build) / "fluxo.sql"
    name = postgres.create_database()
    _client("psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1", "--file", dump, postgres.url(name))
    return name


def _build_sqlite(folder, command):
    with tempfile.TemporaryDirectory() as home:
        _migrate(command, FLUXO_HOME=home)
        shutil.copy(Path(home, "fluxo.sqlite3"), folder)


@cache
def _source(program):
    """Return the folder that holds the packages of a program."""
    if program is None:
        return installs.ROOT
    if installed := list(program.parent.parent.glob("lib/*/site-packages/fluxo/settings.py")):
        return installed[0].parents[1]
    where = [program.with_name("python"), "-I", "-c", "import fluxo; print(fluxo.__path__[0])"]
    return Path(subprocess.check_output(where, text=True).strip()).parent


def _kept(engine, program, build):
    source = _source(program)
    files = sorted(path for pattern in _SCHEMA_FILES for path in source.glob(pattern))
    inputs = [(installs.ROOT / "requirements.txt").read_text(), *installs.fingerprints(source, files)]
    command = [program] if program else [sys.executable, installs.ROOT / "manage.py"]
    return installs.kept(engine, inputs, lambda folder: build(folder, command))


def _migrate(command, **settings):
    environment = base_environment(settings["FLUXO_HOME"]) | settings
    done = subprocess.run([*command, "migrate"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def _client(name, *arguments):
    done = subprocess.run([servers.postgres_bin() / name, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
