import itertools
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import datetime, timedelta
from random import Random

from benchmarks import harness
from benchmarks.drill.faults import FAULTS, Site
from benchmarks.drill.world import World
from tests.support.servers import wait_until
from tests.support.stack import ROOT

_PATIENCE = 180


def run(count, seed, lease=4, without=None, outage=0):
    """What went wrong, in sentences. The seed fixes the faults and their order, but not what each one meets."""
    random, start = Random(seed), harness.now()
    # Every sort of fault comes once before any comes again.
    faults = list(
        itertools.islice(
            itertools.chain.from_iterable(random.sample(FAULTS, len(FAULTS)) for _ in range(count)), count
        )
    )
    with harness.fluxo() as stack, closing(World(stack, seed)) as world:
        stack.env |= {"FLUXO_LEASE_SECONDS": str(lease), "FLUXO_SECRET_KEY": "for the drill"}
        stack.apply(**world.definitions())
        assert stack.token
        if without:
            _sabotage(stack, without)
        with closing(Site(stack, lease)) as site:
            world.start()
            _wait_for_progress(world)
            for number, fault in enumerate(faults, 1):
                time.sleep(random.uniform(0, 1))
                fault(site, random)
                _wait_for_progress(world)
                print(f"{number:4} {fault.__name__:15} {len(world.accepted):7,} accepted", flush=True)
            _without_redis(stack, world, outage)
            world.stop_sending()
            stack.api("POST", "triggers/timer/disable")
            runs = _settled_runs(stack, world)
        crashes = stack.logs().count("Traceback")
    deliveries = sum(map(len, world.keys.values()))
    sources = Counter(run["trigger"] for run in runs)
    print(f"{count} faults in {harness.now() - start:.0f} s; {len(runs):,} runs; {deliveries:,} deliveries")
    print(f"Runs by trigger: {dict(sources)}")
    print(f"Tracebacks in the logs: {crashes}")
    return list(_findings(world, runs))


def _without_redis(stack, world, seconds):
    """Work must go on throughout an outage of the broker, and after it."""
    if seconds:
        stack.redis.stop()
        end, before = harness.now() + seconds, len(world.delivered)
        while harness.now() < end:
            _wait_for_progress(world)
        print(f"Delivered in {seconds} s without Redis: {len(world.delivered) - before:,}")
        stack.redis.start()
        _wait_for_progress(world)


def _sabotage(stack, safeguard):
    """The processes get a link to the benchmarks alone, since the checkout would hide the installed Fluxo."""
    (added := stack.folder / "added").mkdir()
    (added / "benchmarks").symlink_to(ROOT / "benchmarks")
    stack.env |= {
        "PYTHONPATH": str(added),
        "DJANGO_SETTINGS_MODULE": "benchmarks.drill.settings",
        "DRILL_WITHOUT": safeguard,
    }


def _wait_for_progress(world):
    """So that each fault meets a Fluxo that is at work."""

    def calls():
        return sum(name.startswith("call") for name in list(world.delivered))

    accepted = set(world.accepted)
    before = calls()
    wait_until(
        lambda: world.errors or (len(world.accepted) > len(accepted) + 8 and calls() > before + 5),
        "progress",
        _PATIENCE,
    )
    assert not world.errors, world.errors


def _settled_runs(stack, world):
    def unfinished():
        return any(
            stack.api("GET", f"runs?status={status}&limit=1")["results"]
            for status in ("queued", "running", "waiting")
        )

    with suppress(AssertionError):  # the findings say what never came
        wait_until(lambda: world.accepted <= world.delivered and not unfinished(), timeout=_PATIENCE)
    return stack.all("runs")


def _findings(world, runs):
    counts = Counter(run["parameters"]["Data"] for run in runs)
    times = sorted(
        datetime.fromisoformat(name.removeprefix("timer ")) for name in counts if name.startswith("timer ")
    )
    for name in sorted(world.accepted | set(counts)):
        if counts[name] != 1:
            yield f"{name} has {counts[name]} runs."
        elif name not in world.delivered:
            yield f"{name} was never delivered."
        elif len(set(world.keys[name])) != 1:
            yield f"{name} was delivered under {len(set(world.keys[name]))} keys."
        elif name not in world.accepted and not name.startswith("timer "):
            yield f"{name} ran, but nobody sent it."
    yield from (f"Run {run['key']} is {run['status']}." for run in runs if run["status"] != "succeeded")
    for earlier, later in itertools.pairwise(times):
        if later - earlier != timedelta(seconds=1):
            yield f"The timer skipped from {earlier} to {later}."
    if len({run["trigger"] for run in runs}) < len(world.definitions()["triggers"]):
        yield "A trigger never ran."
