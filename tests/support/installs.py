"""Fluxo as users install it: a virtual environment with the wheel and its declared dependencies only.

`python -m tests.support.installs [release]` prints the path of the checkout's, or the release's, `fluxo`.

Environments are named by a hash of what they are made from, so all test processes, both database passes
and all worktrees share them. The dependencies have a folder of their own, which a `.pth` file adds, so
that an edit to the source costs only a new wheel.
"""

import argparse
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "065b612"
PACKAGES = ("fluxo", "runs", "triggers", "forms_app")
_KEPT_SECONDS = 7 * 24 * 3600


def under_test():
    """The `fluxo` that process tests and benchmarks start."""
    named = os.environ.get("FLUXO_TEST_PROGRAM")
    return Path(named).absolute() if named else checkout()


@cache
def checkout():
    """The `fluxo` of this working tree, uncommitted changes included."""
    return _install(ROOT)


@cache
def release():
    """The `fluxo` of the release. It gets `packaging`, which it needs for Redis and does not declare."""
    with tempfile.TemporaryDirectory() as source:
        _run("git", "archive", "--output", archive := Path(source, "release.tar"), RELEASE)
        _run("tar", "-xf", archive, "-C", source)
        return _install(Path(source), undeclared={"packaging": "26.4"})


@cache
def from_git():
    """The `fluxo` that pip makes of the last commit's git URL."""
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    dependencies = _dependencies_of(ROOT)

    def build(folder):
        _pip_install(folder, "--no-deps", f"git+{ROOT.as_uri()}@{commit}")
        _link(folder, dependencies)

    return _environment("git", [dependencies.name, commit], build) / "bin/fluxo"


def add_package(source, target):
    """Install a package without its dependencies into a folder, for a process's `PYTHONPATH`."""
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    _run(sys.executable, "-m", "pip", "install", *offline, "--target", target, source)
    return target


def _project(source):
    return tomllib.loads((source / "pyproject.toml").read_text())


def _dependencies_of(source, undeclared=None):
    undeclared = undeclared or {}
    pins = (source / "requirements.txt").read_text().splitlines()
    return _dependencies(
        sorted([*_project(source)["project"]["dependencies"], *undeclared]),
        sorted([*pins, *(f"{name}=={version}" for name, version in undeclared.items())]),
    )


def _install(source, undeclared=None):
    project, dependencies = _project(source), _dependencies_of(source, undeclared)

    def build(folder):
        _run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=source)
        _pip_install(folder, "--no-index", "--no-deps", *folder.glob("*.whl"))
        _link(folder, dependencies)

    return _environment("fluxo", [dependencies.name, *_contents(source, project)], build) / "bin/fluxo"


def _dependencies(declared, pins):
    def build(folder):
        # As constraints, the pins choose versions and add no package that the wheel does not ask for.
        (constraints := folder / "constraints.txt").write_text("\n".join(pins))
        _pip_install(folder, "--constraint", constraints, *declared)

    return _environment("dependencies", [sys.version, sys.base_prefix, *declared, *pins], build)


def _contents(source, project):
    """The name and the hash of each file that the wheel is built from."""
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    files = [
        path for name in (*wheel["packages"], *wheel["force-include"]) for path in (source / name).rglob("*")
    ]
    return fingerprints(source, sorted([source / "pyproject.toml", *files]))


def fingerprints(source, paths):
    for path in paths:
        if path.is_file() and "__pycache__" not in path.parts:
            yield f"{path.relative_to(source)} {hashlib.sha256(path.read_bytes()).hexdigest()}"


def _link(folder, dependencies):
    """Give an environment the packages of another, and its programs, such as `celery`."""
    [own], [shared] = (each.glob("lib/*/site-packages") for each in (folder, dependencies))
    (own / "dependencies.pth").write_text(f"{shared}\n")
    for program in (dependencies / "bin").iterdir():
        if program.is_file() and not (copy := folder / "bin" / program.name).exists():
            copy.write_bytes(program.read_bytes().replace(bytes(dependencies), bytes(folder)))
            shutil.copymode(program, copy)


def _environment(name, inputs, build):
    def create(folder):
        venv.create(folder, symlinks=True)
        build(folder)

    return kept(name, inputs, create)


def kept(name, inputs, build):
    """Return the folder that `build` fills, which is called only for inputs that it has not seen."""
    digest = hashlib.sha256("\n".join(inputs).encode()).hexdigest()[:16]
    folder = store() / f"{name}-{digest}"
    with _locked(folder):
        # The mark comes last, so that a build that was interrupted starts over.
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
        (folder / "complete").touch()
    # The file system's clock, since a test may have moved Python's.
    _remove_unused(now=(folder / "complete").stat().st_mtime)
    return folder


def _remove_unused(now):
    for mark in store().glob("*/complete"):
        with suppress(FileNotFoundError):  # another process is removing it
            if mark.stat().st_mtime < now - _KEPT_SECONDS:
                mark.unlink()
                shutil.rmtree(mark.parent)


@contextmanager
def _locked(folder):
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@cache
def store():
    """The folder `.installs` of the main worktree, or of a copy that has no repository."""
    found = subprocess.run(["git", "rev-parse", "--git-common-dir"], cwd=ROOT, capture_output=True, text=True)
    store = (ROOT / (found.stdout.strip() or ".git")).resolve().parent / ".installs"
    store.mkdir(exist_ok=True)
    (store / ".gitignore").write_text("*\n")
    return store


def _pip_install(folder, *arguments):
    _run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", *arguments)


def _run(*command, cwd=ROOT):
    # With a PYTHONPATH, pip would take what it finds there as installed.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Install Fluxo, and print the path of its command.")
    parser.add_argument("which", nargs="?", choices=["checkout", "release"], default="checkout")
    print(release() if parser.parse_args().which == "release" else checkout())
