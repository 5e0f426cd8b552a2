import base64
import socket
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.core.management import CommandError

from fluxo import jsontext
from tests.support import servers
from tests.support.databases import PASSWORD
from tests.support.documents import webhook, workflow

pytestmark = pytest.mark.once
ELSEWHERE = {"type": "database", "engine": "postgresql", "host": "127.0.0.1", "name": "n", "username": "u"}


def sql(query, name="step", credential="db", timeout=None, **parameters):
    settings = {"credential": credential, "query": query, "parameters": parameters, "timeout": timeout}
    return {"name": name, "action": "sql", "retries": 0, "with": settings}


def run(fluxo, credential, *steps, data=None):
    """Return the steps of a run, with every digit of their numbers."""
    fluxo.apply(
        credentials={"db": credential}, workflows={"flow": workflow(*steps)}, triggers={"hook": webhook()}
    )
    fluxo.call(data or {})
    fluxo.work()
    return jsontext.loads(fluxo.api("GET", f"runs/{fluxo.runs()[-1]['key']}").content)["steps"]


def error_of(fluxo, credential, step=None):
    [done] = run(fluxo, credential, step or sql("SELECT 1"))
    return done["error"] and str(done["error"])


def test_values_are_written_and_read_back_as_they_were(fluxo, database):
    moment, blob = database.pick(("timestamp", "bytea"), ("datetime(6)", "blob"))
    database.run(
        f"CREATE TABLE t (n int, note text, price numeric(40, 10), at {moment}, day date, pdf {blob}, k text)"
    )
    content, note = base64.b64encode(bytes(range(256))).decode(), "007'); DROP TABLE t; -- {Env.x} \\ 😀"
    price = Decimal("12345678901234567890.0123456789")
    data = {"note": note, "price": price, "pdf": {"name": "a.pdf", "content_base64": content}}
    insert = "INSERT INTO t VALUES (:n * :n, :note, :price, :at, :day, :pdf, :idempotency_key);"
    values = {name: f"{{Data.{name}}}" for name in data} | {
        "at": "2027-01-04T11:00:00.5",
        "day": "2027-01-04",
    }
    added, touched, found, none = run(
        fluxo,
        database.credential(),
        sql(insert, "add", n=200, **values),
        sql("UPDATE t SET n = n WHERE note LIKE '007%' AND (:n IS NULL OR n = :n)", "touch", n=None),
        sql(
            "SELECT t.*, '{Data} :x' AS fixed, concat(:code, '') AS code, :map AS map FROM t",
            "read",
            code="007",
            map={"a": [1]},
        ),
        sql("SELECT n FROM t WHERE note = :note", "none", note="' OR ''='"),
        data=data,
    )
    assert added["output"] == touched["output"] == {"rows": [], "count": 1}
    assert none["output"] == {"rows": [], "count": 0}
    [row] = found["output"]["rows"]
    assert row.pop("pdf").items() >= {"name": "pdf", "size": 256}.items()
    assert len(row.pop("k")) == 36
    assert row == {
        "n": 40000,
        "note": note,
        "price": price,
        "at": "2027-01-04T11:00:00.500000",
        "day": "2027-01-04",
        "fixed": "{Data} :x",
        "code": "007",
        "map": '{"a":[1]}',
    }
    assert bytes(database.run("SELECT pdf FROM t")[0][0]) == bytes(range(256))


def test_values_that_python_or_json_lack_come_as_text(fluxo, database):
    query, row = database.pick(
        (
            """SELECT 'infinity'::date a, 'NaN'::float b, '{"n": 0.10}'::jsonb c, ARRAY[1.5] d, '90m'::interval e,
            '2027-01-04 12:00+01'::timestamptz f, '[1,3)'::int4range g, true h""",
            [
                "infinity",
                "NaN",
                {"n": Decimal("0.10")},
                [Decimal("1.5")],
                "PT1H30M",
                "2027-01-04T11:00:00+00:00",
                "[1,3)",
                True,
            ],
        ),
        (
            "SELECT CAST('0000-00-00' AS datetime) a, CAST('100:00:00' AS time) b, 1e-3 c",
            ["0000-00-00 00:00:00", "100:00:00", Decimal("0.001")],
        ),
    )
    [step] = run(fluxo, database.credential(), sql(query))
    assert list(step["output"]["rows"][0].values()) == row


def test_a_failed_statement_names_its_cause_and_changes_nothing(fluxo, database):
    database.run("CREATE TABLE t (n int)")
    fill, sleep = "INSERT INTO t SELECT seq FROM {} RETURNING n", database.pick("pg_sleep", "sleep")
    for step, cause in [
        (sql(fill.format(database.numbers(10_001))), "more than 10,000 rows"),
        (sql(f"INSERT INTO t SELECT 1 FROM (SELECT {sleep}(60)) s", timeout="1s"), "did not end within 1 s"),
        (sql("SELECT nope FROM t"), "nope"),
        (sql("SELECT 1 AS a, 2 AS a"), "2 columns named"),
        (
            sql(database.pick("COPY t FROM STDIN", "LOAD DATA LOCAL INFILE 'none.csv' INTO TABLE t")),
            database.pick("COPY", "local infile"),
        ),
    ]:
        assert cause in error_of(fluxo, database.credential(), step)
    assert database.run("SELECT count(*) FROM t") == [(0,)]
    assert b"hidden".hex() not in error_of(fluxo, database.credential(), sql("SELEC :a", a="hidden"))
    assert (
        run(fluxo, database.credential(), sql(fill.format(database.numbers(10_000))))[0]["output"]["count"]
        == 10_000
    )


def test_each_tls_mode_does_what_it_says(fluxo, database):
    query = database.pick(
        'SELECT version AS "Value" FROM pg_stat_ssl WHERE pid = pg_backend_pid()',
        "SHOW STATUS LIKE 'Ssl_version'",
    )
    trusted = {"ca_certificate": (database.server.folder / "certificate.pem").read_text()}
    for changes, is_encrypted in [
        ({"tls": "off"}, False),
        ({"tls": "require"}, True),
        ({"tls": None, **trusted}, True),
    ]:
        [step] = run(fluxo, database.credential(**changes), sql(query))
        assert bool(step["output"]["rows"][0]["Value"]) == is_encrypted
    assert "or set tls: require" in error_of(fluxo, database.credential(tls=None))
    assert "tls: verify" in error_of(fluxo, database.credential(tls="verify", host="localhost", **trusted))


@pytest.mark.once
def test_a_server_without_tls_is_told_with_the_setting(fluxo):
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as thread:

        def decline():
            with server.accept()[0] as client:
                client.recv(8)  # PostgreSQL's SSLRequest
                client.sendall(b"N")
                client.recv(1)

        server.settimeout(60)
        thread.submit(decline)
        where = {"engine": "postgresql", "host": "127.0.0.1", "port": server.getsockname()[1]}
        assert "set tls: off" in error_of(fluxo, {"type": "database", "name": "a", "username": "a", **where})


def test_a_refused_connection_names_its_cause(fluxo, database, settings, monkeypatch, tmp_path):
    (passwords := tmp_path / "pgpass").write_text(f"*:*:*:*:{PASSWORD}")
    passwords.chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(passwords))
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert "password" in error_of(fluxo, database.credential(password=None))
    assert "password" in error_of(fluxo, database.credential(password="wrong"))
    assert "host=x" in error_of(fluxo, database.credential(name="host=x"))
    assert "refused" in error_of(fluxo, database.credential(port=servers.free_port()))
    assert "may go to db.example.com only" in error_of(fluxo, database.credential(hosts="db.example.com"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        credential = database.credential(port=silent.getsockname()[1])
        assert "Could not connect" in error_of(fluxo, credential, sql("SELECT 1", timeout="1s"))
    settings.FLUXO_ALLOW_NETWORKS = []
    for host in ("127.0.0.1", "localhost", "2130706433"):
        assert "FLUXO_ALLOW_NETWORKS" in error_of(fluxo, database.credential(host=host))


def test_the_checked_address_is_the_one_connected_to(fluxo, database, monkeypatch):
    lookups, resolve = [], socket.getaddrinfo

    def counted(host, *more, **options):
        if host == "db.invalid":
            lookups.append(host)
        return resolve("127.0.0.1" if host == "db.invalid" else host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", counted)
    assert not error_of(fluxo, database.credential(host="db.invalid"))
    assert lookups == ["db.invalid"]


def test_saving_refuses_what_could_never_work(fluxo, tmp_path):
    for host in (str(tmp_path), "@socket", "a.invalid,b.invalid", "a.invalid port=1", "a.invalid:5432", ""):
        with pytest.raises(CommandError, match="one host name or IP address"):
            fluxo.apply(credentials={"db": ELSEWHERE | {"host": host}})
    for step, cause in [
        (sql("SELECT :amout", amount=1), 'no parameter "amout". The nearest is "amount"'),
        (sql("SELECT 1; SELECT 2"), "one statement"),
        (sql("SELECT 1", credential="key"), "this needs database"),
    ]:
        with pytest.raises(CommandError, match=cause):
            fluxo.apply(credentials={"db": ELSEWHERE}, workflows={"flow": workflow(step)})
    fluxo.apply(credentials={"db": ELSEWHERE}, workflows={"flow": workflow(sql("SELECT ':a'", a=1))})
    assert "no :a outside quotes" in fluxo.stderr
    fluxo.apply(credentials={"db": ELSEWHERE}, workflows={"flow": workflow(sql("SELECT {Data.id}"))})
    assert "not a template, so {Data.id} stays" in fluxo.stderr
