import pytest

from benchmarks.drill.drill import run
from benchmarks.drill.faults import FAULTS
from tests.support import dovecot

pytestmark = [pytest.mark.scaled, pytest.mark.skipif(bool(dovecot.missing()), reason=dovecot.missing() or "")]


def test_one_fault_of_every_sort_loses_and_doubles_nothing():
    assert run(len(FAULTS), seed=1) == []


def test_the_drill_fails_without_the_ledger():
    assert "call 0-0 has 2 runs." in run(0, seed=1, without="ledger")
