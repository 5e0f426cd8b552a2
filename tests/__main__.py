"""`make test`: the whole suite on SQLite, then again on PostgreSQL with Redis if they are installed."""

import os
import subprocess
import sys

from tests.support import installs, servers


def run_on(database, *arguments):
    print(f"\nTests on {database}", flush=True)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-n",
        "3",
        "--dist",
        "worksteal",
        "--durations=15",
        *arguments,
        *sys.argv[1:],
    ]
    return subprocess.call(command, env={**os.environ, "FLUXO_TEST_DATABASE": database})


def main():
    installs.under_test()  # once, before the test processes would each wait for it
    status = run_on("sqlite")
    if missing := servers.missing_for_scaled():
        print(f"Skipped the tests on PostgreSQL with Redis: {missing}")
        return status or int("FLUXO_TEST_NO_SKIPS" in os.environ)
    return run_on("postgres") or status


sys.exit(main())
