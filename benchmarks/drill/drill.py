import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path
from random import Random

from benchmarks import harness
from benchmarks.drill import sabotage
from benchmarks.drill.checks import CHECKS, Outcome
from benchmarks.drill.faults import FAULTS, ROLES, Site
from benchmarks.drill.world import World
from tests.support.servers import wait_until

_PATIENCE = 300


def run(count, seed, *, lease=4, at_once=None, without=(), outage=0, quiet=120, logs=None):
    """Return what went wrong, in sentences. The seed fixes the faults and their times, but not what each meets."""
    random, start = Random(seed), harness.now()
    with harness.fluxo() as stack, closing(World(stack)) as world:
        stack.env |= {"FLUXO_LEASE_SECONDS": str(lease), "FLUXO_SECRET_KEY": "for the drill"}
        stack.apply(**sabotage.of_definitions(world.definitions(), without))
        _take_out(stack, without)
        try:
            with closing(Site(stack, lease, ROLES if count else set(ROLES))) as site:
                _warm_up(world)
                if count:
                    _lose_a_token(site, world)
                _strike(site, world, _volleys(count, at_once or len(FAULTS), random), random)
                _without_redis(stack, world, outage)
                _settle(world, quiet)
                outcome = Outcome(
                    world, stack.all("runs"), stack.all("collections/orders/items"), site.worker_deaths
                )
        finally:
            for process in stack.processes if logs else ():
                shutil.copy(process.log, Path(logs))
        _report(outcome, count, harness.now() - start, stack.logs())
    return [finding for check in CHECKS for finding in check(outcome)]


def _take_out(stack, safeguards):
    if safeguards:
        harness.use_settings(stack, "benchmarks.drill.settings")
        stack.env["DRILL_WITHOUT"] = " ".join(safeguards)
        stack.run("shell", "--command", "pass")  # fails at once if a name in the sabotage is outdated


def _volleys(count, size, random):
    """Yield groups of different faults. Every sort comes once before any comes again."""
    for done in range(0, count, len(FAULTS)):
        faults = random.sample(FAULTS, min(len(FAULTS), count - done))
        yield from (faults[first : first + size] for first in range(0, len(faults), size))


def _strike(site, world, volleys, random):
    done = 0
    for faults in volleys:
        site.strike(faults, random)
        _wait_for_progress(world)
        done += len(faults)
        print(
            f"{done:5} faults {len(world.accepted):7,} accepted {len(world.undelivered()):5,} to deliver",
            flush=True,
        )


def _warm_up(world):
    """Wait until every sender's events get through, and it has sent some more after that."""

    def counts(names):
        assert not world.errors, world.errors
        return Counter(name.split()[0] for name in list(names))

    world.start()
    senders = Counter(world.senders.keys())
    wait_until(lambda: counts(world.destination.delivered) >= senders, "a call for each sender", _PATIENCE)
    enough = counts(world.accepted) + senders + senders | Counter(call=10)
    wait_until(lambda: counts(world.accepted) >= enough, "more events", _PATIENCE)
    wait_until(lambda: len(world.provider.grants[0]) > 1 or world.provider.reuses, "a renewal", _PATIENCE)


def _lose_a_token(site, world):
    """The one fault that cannot be made safe: the provider rotates a refresh token, and the worker dies."""
    deaths = len(site.worker_deaths)
    world.provider.before_next_response = site.kill_all_workers
    wait_until(lambda: len(site.worker_deaths) > deaths, "a renewal", _PATIENCE)
    _wait_for_progress(world)


def _without_redis(stack, world, seconds):
    """Work must go on throughout an outage of the broker, and after it."""
    if seconds:
        stack.redis.stop()
        end, before = harness.now() + seconds, len(world.destination.delivered)
        while harness.now() < end:
            _wait_for_progress(world)
        print(f"Delivered in {seconds} s without Redis: {len(world.destination.delivered) - before:,}")
        stack.redis.start()
        _wait_for_progress(world)


def _wait_for_progress(world):
    """Wait until a new call has gone all the way, so that the next faults meet a Fluxo that is at work."""
    sent = sum(name.startswith("call") for name in list(world.accepted))
    new = {f"call {sent + n}" for n in range(2, 10)}
    wait_until(lambda: world.errors or new & world.destination.delivered, "progress", _PATIENCE)
    assert not world.errors, world.errors


def _settle(world, quiet):
    """Wait until all is done, or until nothing new has come for `quiet` seconds. The checks say what is missing."""

    def is_quiet():
        return harness.now() > max(stopped, world.destination.last_news) + quiet

    def is_idle():
        statuses = ("queued", "running", "waiting", "failed")
        return not any(world.api("GET", f"runs?status={status}&limit=1")["results"] for status in statuses)

    world.stop_sending()
    world.api("POST", "triggers/timer/disable")
    stopped = harness.now()
    harness.until(lambda: (not world.undelivered() and is_idle()) or is_quiet(), every=0.5, timeout=3600)
    assert not world.errors, world.errors


def _report(outcome, count, seconds, logs):
    runs, world = outcome.runs, outcome.world
    deliveries = sum(map(len, world.destination.deliveries.values()))
    print(f"{count} faults in {seconds:.0f} s; {len(runs):,} runs; {deliveries:,} deliveries")
    print(f"Runs by trigger: {dict(Counter(run['trigger'] for run in runs))}")
    rotations = sum(map(len, world.provider.grants))
    print(f"Refresh tokens rotated: {rotations:,}; had to be reconnected: {len(world.provider.reuses)}")
    print(f"Tracebacks in the logs: {logs.count('Traceback')}")
