import resource

import pytest

from tests.support.documents import webhook, workflow
from tests.support.processes import family
from tests.support.servers import wait_until


def limit_files(process, size):
    """To the process and its children, a disk on which no file can grow past this size."""
    for pid in family(process):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.once
def test_a_full_disk_gives_503_and_every_200_has_its_run(stack):
    stack.apply(workflows={"flow": workflow()}, triggers={"hook": webhook()})
    up = stack.up()
    limit_files(up, 2 * 1024**2)
    statuses = [stack.call({"n": n, "padding": "x" * 100_000}, id=str(n)).status for n in range(20)]
    assert set(statuses) == {200, 503}
    assert "cannot store their calls: disk I/O error" in stack.logs()

    limit_files(up, resource.RLIM_INFINITY)
    refused = statuses.index(503)
    assert wait_until(lambda: stack.call({"n": refused}, id=str(refused)).status == 200)
    accepted = sorted([refused, *(n for n, status in enumerate(statuses) if status == 200)])
    runs = stack.finished_runs(len(accepted))
    assert sorted(run["parameters"]["Data"]["n"] for run in runs) == accepted
