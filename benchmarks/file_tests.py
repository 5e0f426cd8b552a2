"""How long `fluxo test` takes for many tests, start-up included. Each is the example of the docs."""

import argparse
import re
import subprocess
import sys

from benchmarks import harness
from benchmarks.harness import now
from tests.support import servers
from tests.support.stack import ROOT


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=100)
    options = parser.parse_args()
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/testing.md").read_text(), re.DOTALL)[1]
    definitions, test = example.split("tests:\n")
    tests = (test.replace("chased:", f"chased-{n}:").replace("A-1", f"A-{n}") for n in range(options.tests))
    file = servers.scratch_folder() / "shop.yaml"
    file.write_text(f"{definitions}tests:\n{''.join(tests)}")

    def seconds():
        start = now()
        printed = subprocess.check_output([sys.executable, "-m", "fluxo", "test", file], cwd=ROOT, text=True)
        assert printed.endswith(f"{options.tests:,} passed.\n")
        return now() - start

    harness.median_of(f"{options.tests:,} tests: seconds", seconds)


if __name__ == "__main__":
    main()
