"""Other projects' web servers, which the tests start on loopback. A test whose server is missing is skipped.

`python -m tests.support.web_servers` installs those that tests/servers lists, apart from Fluxo's environment.
"""

import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import venv
from contextlib import closing

import pytest

from tests.support import installs
from tests.support.servers import Server, free_port, scratch_folder

SOURCES = installs.ROOT / "tests/servers"
_INSTALL = "install it with `.venv/bin/python -m tests.support.web_servers`, which needs Node.js."


def _installed(path=""):
    return installs.store() / "servers" / path


def install():
    venv.create(_installed(), symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", _installed("bin/python")]
    subprocess.run([*pip, "install", "--quiet", "-r", SOURCES / "requirements.txt"], check=True)
    shutil.copy(SOURCES / "package.json", _installed())
    npm = ["npm", "install", "--silent", "--no-package-lock", "--ignore-scripts"]
    subprocess.run(npm, cwd=_installed(), check=True)


def _needs(name, path):
    if not _installed(path).exists():
        pytest.skip(f"Needs {name}: {_INSTALL}")
    return _installed(path)


class WebServer(Server):
    def __init__(self):
        self.port, self.folder = free_port(), scratch_folder()
        self.url, self.how = f"http://127.0.0.1:{self.port}", {"cwd": self.folder}

    def answers(self):
        assert self.process.poll() is None, f"It ended. Try: {' '.join(map(str, self.command()))}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Tinyproxy(WebServer):
    def __init__(self, *more_settings):
        if not shutil.which("tinyproxy"):
            pytest.skip("Needs tinyproxy: `apt-get install tinyproxy-bin`.")
        super().__init__()
        own = [f"Port {self.port}", "Listen 127.0.0.1", f'LogFile "{self.folder}/log"', "LogLevel Connect"]
        (self.folder / "settings").write_text("\n".join([*own, "Timeout 60", *more_settings, ""]))

    def command(self):
        return ["tinyproxy", "-d", "-c", "settings"]

    def requests(self):
        """The request lines that it got."""
        lines = (self.folder / "log").read_text().splitlines()
        return [line.partition("): ")[2] for line in lines if "Request (file" in line]


class Datasette(WebServer):
    """Serves the SQLite database `shop`."""

    def __init__(self, script):
        self.program = _needs("Datasette", "bin/datasette")
        super().__init__()
        self.execute(script)

    def command(self):
        return [self.program, "shop.db", "--host", "127.0.0.1", "--port", str(self.port)]

    def execute(self, script):
        with closing(sqlite3.connect(self.folder / "shop.db")) as connection:
            connection.executescript(script)


class JsonServer(WebServer):
    def __init__(self, **collections):
        self.program = _needs("json-server", "node_modules/.bin/json-server")
        super().__init__()
        (self.folder / "db.json").write_text(json.dumps(collections))

    def command(self):
        return [self.program, "db.json", "--host", "127.0.0.1", "--port", str(self.port)]


class OidcProvider(WebServer):
    """tests/servers/oidc.js has its clients and its settings."""

    def __init__(self, redirect_uri="http://127.0.0.1:8000/admin/oauth/callback/"):
        modules = _needs("oidc-provider", "node_modules/oidc-provider").parent
        super().__init__()
        self.redirect_uri = redirect_uri
        (self.folder / "node_modules").symlink_to(modules)
        shutil.copy(SOURCES / "oidc.js", self.folder / "oidc.mjs")

    def command(self):
        return ["node", "oidc.mjs", str(self.port), self.redirect_uri]


if __name__ == "__main__":
    install()
