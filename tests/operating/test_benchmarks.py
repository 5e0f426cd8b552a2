import re
import subprocess
import sys

import pytest

from tests.support.stack import ROOT

ASK_FOR_HELP = """
import contextlib, runpy, sys

for name in sys.argv[1:]:
    sys.argv = [name, "--help"]
    with contextlib.suppress(SystemExit):
        runpy.run_module(name, run_name="__main__")
"""


@pytest.mark.once
def test_every_benchmark_that_the_docs_name_still_loads():
    names = set(re.findall(r"python -m (benchmarks\.\w+)", (ROOT / "docs/benchmarks.md").read_text()))
    assert names
    done = subprocess.run([sys.executable, "-c", ASK_FOR_HELP, *names], cwd=ROOT, env={}, capture_output=True)
    assert len(re.findall(rb"^usage:", done.stdout, re.MULTILINE)) == len(names), done.stderr.decode()
