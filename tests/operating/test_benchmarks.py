import re
import subprocess
import sys

import pytest

from tests.support.stack import ROOT


@pytest.mark.once
def test_every_benchmark_that_the_docs_name_still_loads():
    names = set(re.findall(r"python -m (benchmarks\.\w+)", (ROOT / "docs/benchmarks.md").read_text()))
    assert names
    for name in sorted(names):
        done = subprocess.run([sys.executable, "-m", name, "--help"], cwd=ROOT, env={}, capture_output=True)
        assert done.stdout.startswith(b"usage:"), done.stderr.decode()
