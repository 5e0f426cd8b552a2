"""A user's own PostgreSQL and MariaDB, which ask for a password and offer TLS."""

import os
import shutil
import signal
import subprocess
import uuid
from functools import cache

import psycopg
import pymysql
import pytest

from tests.support import servers
from tests.support.certificates import write_certificate

ENGINES = ("postgresql", "mysql")
PASSWORD = "the pass'word €"
_PATH = f"{os.environ.get('PATH', '')}:/usr/sbin"


class Postgres(servers.Postgres):
    def __init__(self):
        super().__init__()
        write_certificate(self.folder)
        key = self.folder / "key.pem"
        key.chmod(0o600)
        os.chown(key, self.folder.stat().st_uid, -1)
        rules = "host all fluxo 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.folder / "data/pg_hba.conf").write_text(rules)

    def command(self):
        tls = ["--ssl=on", "--ssl_cert_file=../certificate.pem", "--ssl_key_file=../key.pem"]
        return super().command() + tls

    def connect(self, name="postgres"):
        return psycopg.connect(self.url(name), autocommit=True)

    def add_user(self):
        with self.connect() as connection:
            connection.execute(f"CREATE USER shop SUPERUSER PASSWORD $${PASSWORD}$$")


class MariaDb(servers.Server):
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.port, self.folder = servers.free_port(), servers.scratch_folder()
        self.how = {"cwd": self.folder}
        write_certificate(self.folder)
        self.options = ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=16M"]
        self.options += [
            "--innodb-flush-log-at-trx-commit=0",
            *(["--user=root"] if os.geteuid() == 0 else []),
        ]
        install = [
            "mariadb-install-db",
            *self.options,
            "--auth-root-authentication-method=normal",
            "--skip-test-db",
        ]
        subprocess.run(install, check=True, capture_output=True)

    def command(self):
        tls = [f"--ssl-cert={self.folder}/certificate.pem", f"--ssl-key={self.folder}/key.pem"]
        return [
            shutil.which("mariadbd", path=_PATH),
            *self.options,
            *("--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/socket"),
            "--character-set-server=utf8mb4",
            "--sql-mode=STRICT_TRANS_TABLES,NO_BACKSLASH_ESCAPES",
            *tls,
        ]

    def connect(self, name=None):
        where = {"host": "127.0.0.1", "port": self.port, "ssl_disabled": True}
        return pymysql.connect(**where, user="root", database=name, autocommit=True)

    def answers(self):
        try:
            self.connect().close()
        except pymysql.OperationalError:
            return False
        return True

    def add_user(self):
        with self.connect() as connection:
            connection.cursor().execute("GRANT ALL ON *.* TO shop IDENTIFIED BY %s", [PASSWORD])

    def create_database(self):
        name = f"shop_{uuid.uuid4().hex}"
        with self.connect() as connection:
            connection.query(f"CREATE DATABASE {name}")
        return name


@cache
def server(engine):
    if not (shutil.which("mariadbd", path=_PATH) if engine == "mysql" else servers.postgres_bin()):
        pytest.skip(f"Needs `apt-get install {'mariadb-server' if engine == 'mysql' else 'postgresql'}`.")
    started = (MariaDb if engine == "mysql" else Postgres)().start()
    started.add_user()
    return started


class Database:
    """A new, empty database."""

    def __init__(self, engine):
        self.engine, self.server = engine, server(engine)
        self.name = self.server.create_database()
        self.connection = self.connect()

    def connect(self):
        return self.server.connect(self.name)

    def run(self, *statements, on=None):
        """Return the rows of the last statement."""
        cursor = (on or self.connection).cursor()
        for statement in statements:
            cursor.execute(statement)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def pick(self, postgresql, mysql):
        return mysql if self.engine == "mysql" else postgresql

    def numbers(self, count):
        """A table expression whose column `seq` counts from 1."""
        return self.pick(f"generate_series(1, {count}) AS seq", f"seq_1_to_{count}")

    def credential(self, **changes):
        where = {"engine": self.engine, "host": "127.0.0.1", "port": self.server.port, "name": self.name}
        return {
            "type": "database",
            **where,
            "username": "shop",
            "password": PASSWORD,
            "tls": "off",
            **changes,
        }
