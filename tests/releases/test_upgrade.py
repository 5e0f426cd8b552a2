"""Work that the release left in flight goes on in the checkout, once, under the same idempotency keys."""

import signal

import pytest

from tests.releases.scenarios import SCENARIOS
from tests.support import installs
from tests.support.banner import printed

# The worst moment: a migration has made its tables and indexes, and is not yet recorded as applied.
DIE_BEFORE_THE_RECORD = """
import os, sys
from django.db.migrations.recorder import MigrationRecorder
from fluxo.cli import main

record = MigrationRecorder.record_applied
MigrationRecorder.record_applied = lambda *all: os.kill(os.getpid(), 9) if all[2] == "0004_records" else record(*all)
sys.argv = ["fluxo", "setup"]
main()
"""


def merged(scenarios):
    sections = {}
    for scenario in scenarios:
        for name, entries in scenario.definitions().items():
            sections.setdefault(name, {}).update(entries)
    return sections


@pytest.fixture
def release(new_stack):
    stack = new_stack(program=installs.release())
    stack.env["FLUXO_SECRET_KEY"] = "the same before and after"
    return stack


@pytest.fixture
def scenarios(release, receiver):
    by_slug = {kind.slug: kind(release, receiver) for kind in SCENARIOS}

    def respond(request, _):
        _, slug, name = request.path.split("/")
        return by_slug[slug].respond(name)

    receiver.default = respond
    return list(by_slug.values())


def leave_work_in_flight(stack, scenarios, stop_signal):
    stack.apply(**merged(scenarios))
    worker, web = stack.start("worker", "--beat"), stack.web()
    for scenario in scenarios:
        scenario.begin()
    stack.kill(worker, stop_signal)
    worker.wait(60)
    for scenario in scenarios:
        scenario.without_a_worker()
    stack.kill(web)


def assert_that_work_goes_on(stack, scenarios):
    for scenario in scenarios:
        scenario.stack = stack
        scenario.upgraded.set()
    up = stack.up()
    for scenario in scenarios:
        scenario.go_on()
    for scenario in scenarios:
        scenario.check()
    assert [run for run in stack.all("runs") if not run["finished_at"]] == []
    assert "Traceback" not in up.log.read_text()


def kill_the_upgrade_twice(stack):
    interrupted = stack.start("setup")
    printed(interrupted, r"Upgrading the database, step 2 of \d+")
    stack.kill(interrupted)
    assert (
        stack.run("-c", DIE_BEFORE_THE_RECORD, check=False, program=[stack.bin / "python"]).returncode == -9
    )


def test_work_goes_on_after_the_release_is_stopped_and_the_upgrade_is_killed(release, scenarios):
    """The checkout gets the same database, the same API token and, if there is one, the same Redis."""
    leave_work_in_flight(release, scenarios, signal.SIGTERM)
    release.use(installs.under_test())
    kill_the_upgrade_twice(release)
    assert_that_work_goes_on(release, scenarios)


def test_work_goes_on_from_a_backup_of_the_release(release, scenarios, new_stack):
    """The worker is killed, so that the backup holds its leases, as one of a running Fluxo does."""
    leave_work_in_flight(release, scenarios, signal.SIGKILL)
    release.run("backup", backup := release.folder / "fluxo.backup")
    restored = new_stack(fresh=True)
    restored.env["FLUXO_SECRET_KEY"] = release.env["FLUXO_SECRET_KEY"]
    restored.run("restore", backup)
    assert_that_work_goes_on(restored, scenarios)
