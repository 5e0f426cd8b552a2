import argparse
import sys

from benchmarks.drill.drill import run
from benchmarks.drill.sabotage import SAFEGUARDS

parser = argparse.ArgumentParser(prog="python -m benchmarks.drill")
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--lease", type=int, default=4, help="seconds; a short one makes a freeze quicker")
parser.add_argument("--without", choices=SAFEGUARDS, help="take this safeguard out, to see the drill fail")
parser.add_argument("--outage", type=int, default=60, help="seconds without Redis, after the faults")
options = parser.parse_args()
findings = run(options.faults, options.seed, options.lease, options.without, options.outage)
print("\n".join(findings[:20]) if findings else "Passed: nothing was lost, doubled or left unfinished.")
sys.exit(f"Failed, with {len(findings):,} findings." if findings else 0)
