import argparse
import sys

from benchmarks.drill.drill import run
from benchmarks.drill.sabotage import SAFEGUARDS

parser = argparse.ArgumentParser(prog="python -m benchmarks.drill")
parser.add_argument("--faults", dest="count", type=int, default=200)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--at-once", type=int, help="how many faults overlap; by default one of every sort")
parser.add_argument("--lease", type=int, default=4, help="seconds; a short one makes a freeze quicker")
parser.add_argument("--without", nargs="+", default=(), choices=SAFEGUARDS, help="to see the drill fail")
parser.add_argument("--outage", type=int, default=60, help="seconds without Redis, after the faults")
parser.add_argument(
    "--quiet", type=int, default=120, help="seconds without news after which the rest is lost"
)
parser.add_argument("--logs", help="a folder in which to keep the processes' logs")
findings = run(**vars(parser.parse_args()))
print("\n".join(findings[:200]) if findings else "Passed: nothing was lost, doubled or left unfinished.")
sys.exit(f"Failed, with {len(findings):,} findings." if findings else 0)
