"""Fluxo behind a proxy or a pooler, and on the servers and versions that operators have."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from ipaddress import ip_network

import pytest
from django.test import Client

from tests.support import databases, servers
from tests.support.certificates import write_certificate
from tests.support.stack import ROOT

pytestmark = pytest.mark.once
PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
SHOW = """
from django.db import connection
for _ in range(2):
    for name in ("idle_in_transaction_session_timeout", "jit"):
        print(connection.cursor().execute(f"SHOW {name}").fetchone()[0])
    connection.close()
"""


def shell(code, tmp_path, **env):
    env |= {"FLUXO_HOME": str(tmp_path), "FLUXO_SECRET_KEY": "k"}
    command = [sys.executable, "manage.py", "shell", "--no-imports", "-c", code]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    return done.stdout + done.stderr


class Process(servers.Server):
    def __init__(self, port, command, **how):
        self.port, self.command, self.how = port, lambda: command, how

    def answers(self):
        with closing(socket.socket()) as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    close = servers.Server.stop


def test_wrong_passwords_lock_out_only_that_client_of_a_trusted_proxy(fluxo, settings):
    fluxo.simple()
    fluxo.member("daan")

    def sign_in(password, forwarded):
        fields = {"username": "daan", "password": password}
        return Client().post("/sign-in", fields, headers={"X-Forwarded-For": forwarded}).status_code

    settings.FLUXO_TRUSTED_PROXIES = [ip_network("127.0.0.0/8")]
    assert [sign_in("wrong", f"192.0.2.{n}, 203.0.113.1:5{n}, 127.0.0.2") for n in range(5)][-1] == 429
    assert sign_in("password", "203.0.113.1") == 429
    assert sign_in("password", "203.0.113.2") == 302
    settings.FLUXO_TRUSTED_PROXIES = []
    assert [sign_in("wrong", f"192.0.2.{n}") for n in range(5)][-1] == 429


@pytest.mark.skipif(not PGBOUNCER, reason="Needs `apt-get install pgbouncer`.")
def test_the_transaction_limit_holds_through_pgbouncer_and_beside_options_in_the_url(tmp_path):
    postgres, port = databases.server("postgresql"), servers.free_port()
    (postgres.folder / "pgbouncer.ini").write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={postgres.port} user=fluxo\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = session\n"
    )
    with closing(Process(port, [PGBOUNCER, "pgbouncer.ini"], **postgres.how).start()):
        pooled = f"postgres://fluxo@127.0.0.1:{port}/postgres"
        assert shell(SHOW, tmp_path, DATABASE_URL=pooled).split() == ["10s", "off"] * 2
    with_options = postgres.url("postgres") + "?options=-c%20jit%3Don"
    assert shell(SHOW, tmp_path, DATABASE_URL=with_options).split() == ["10s", "on"] * 2


@pytest.mark.skipif(not shutil.which("redis-server"), reason="Needs `apt-get install redis-server`.")
def test_the_broker_checks_the_certificate_of_rediss(tmp_path):
    write_certificate(tmp_path)
    port = servers.free_port()
    tls = f"--tls-port {port} --tls-cert-file certificate.pem --tls-key-file key.pem --tls-auth-clients no"
    ping = "from fluxo.work.broker import app; print(app.connection_for_write().channel().client.ping())"
    with closing(
        Process(port, f"redis-server --bind 127.0.0.1 --port 0 {tls}".split(), cwd=tmp_path).start()
    ):
        url = f"rediss://127.0.0.1:{port}/0"
        assert "CERTIFICATE_VERIFY_FAILED" in shell(ping, tmp_path, REDIS_URL=url)
        assert shell(ping, tmp_path, REDIS_URL=f"{url}?ssl_ca_certs={tmp_path}/certificate.pem") == "True\n"


def test_a_public_url_with_a_path_is_refused(tmp_path):
    assert "cannot be served under a path" in shell(
        "", tmp_path, FLUXO_PUBLIC_URL="https://example.com/fluxo"
    )


def test_setup_warns_of_a_sqlite_with_the_wal_reset_bug(fluxo, monkeypatch):
    for version, warns in {(3, 44, 6): False, (3, 45, 0): True, (3, 51, 2): True, (3, 51, 3): False}.items():
        monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
        fluxo.command("setup")
        assert ("corrupt" in fluxo.stderr) == warns
