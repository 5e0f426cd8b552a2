"""What a poll of a large folder costs when nothing, or one file, has changed.

    python -m benchmarks.unchanged_folder [--files 100000] [--kinds drive dropbox folder]

Drive and Dropbox are the tests' local stand-ins, so their times hold no network. Fails unless an unchanged
folder costs a cloud kind one request, and every kind no write to its snapshot.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import django

from tests.support.documents import LOG_STEPS

_FILES_PER_FOLDER = 1000
_SMALL = 100
_REPEATS = 3


class Cost(NamedTuple):
    seconds: float
    requests: int
    rows: int  # of the snapshot, written or deleted
    fired: int


class Bench:
    def __init__(self, folder: Path, providers: Any) -> None:
        from tests.support.product import Product
        from triggers.polling.store import Store

        self.fluxo, self.providers, self.rows = Product(folder), providers, 0
        write = Store.write

        def counted(store: Store) -> None:
            self.rows += len(store._changes)
            write(store)

        Store.write = counted  # type: ignore[method-assign, assignment]

    def watch(self, store: Any, folder: str, files: int) -> str:
        for number in range(files):
            store.write(f"{folder}/{number // _FILES_PER_FOLDER}/{number}.txt")
        trigger = {
            "kind": store.kind,
            "environment": "Production",
            "with": {"folders": [store.name(folder)], "recursive": True},
            "routes": [{"steps": LOG_STEPS}],
            **({"credential": store.kind} if store.credential else {}),
        }
        credentials = {store.kind: store.credential} if store.credential else {}
        self.fluxo.apply(credentials=credentials, triggers={(slug := f"{store.kind}-{folder}"): trigger})
        return slug

    def poll(self, slug: str) -> Cost:
        self.providers.calls.clear()
        self.rows, key = 0, self.fluxo.post(f"triggers/{slug}/fire")["key"]
        began = time.perf_counter()
        self.fluxo.work("looks")
        seconds, trigger_run = time.perf_counter() - began, self.fluxo.get(f"trigger-runs/{key}")
        if trigger_run["status"] != "succeeded":
            raise SystemExit(f"The poll failed: {trigger_run['log']}")
        return Cost(seconds, len(self.providers.calls), self.rows, trigger_run["received"]["decided"])

    def unchanged(self, slug: str) -> Cost:
        costs = [self.poll(slug) for _ in range(_REPEATS)]
        seconds, *counts = zip(*costs, strict=True)
        return Cost(statistics.median(seconds), *map(max, counts))

    def measure(self, store: Any, files: int) -> None:
        from tests.support.file_stores import Disk

        small, large = self.watch(store, "small", _SMALL), self.watch(store, "large", files)
        self.poll(small)
        costs = {"priming": self.poll(large), "unchanged": (idle := self.unchanged(large))}
        costs[f"unchanged, {_SMALL} files"] = baseline = self.unchanged(small)
        store.write("large/0/new.txt")
        if isinstance(store, Disk):
            time.sleep(3)  # quiet_for, which is no cost of the poll
        costs["one new file"] = change = self.poll(large)
        for name, cost in costs.items():
            print(
                f"{store.kind:8}{name:24}{cost.seconds:9.3f}{cost.requests:10,}{cost.rows:14,}{cost.fired:7}"
            )
        print(
            f"{store.kind:8}unchanged takes {idle.seconds / baseline.seconds:.1f} times as long as at {_SMALL} files"
        )
        if idle.requests > 1 or idle.rows or idle.fired or change.fired != 1:
            raise SystemExit("That is more work, or other events, than there should be.")


def main() -> None:
    kinds = ["drive", "dropbox", "folder"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    options = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # a throwaway database
    django.setup()

    from django.conf import settings
    from django.core.management import call_command
    from django.test.utils import setup_test_environment

    from tests.support.file_stores import Disk, Drive, Dropbox
    from tests.support.providers import Providers

    setup_test_environment()
    call_command("migrate", verbosity=0)
    with tempfile.TemporaryDirectory() as scratch, Providers() as providers:
        os.environ.update(providers.environment)
        settings.FLUXO_FOLDER_ROOTS = [root := Path(scratch).resolve()]
        bench = Bench(root, providers)
        print(
            f"{f'{options.files:,} files':32}{'seconds':>9}{'requests':>10}{'rows written':>14}{'fired':>7}"
        )
        for store in (Drive(providers), Dropbox(providers), Disk(root)):
            if store.kind in options.kinds:
                bench.measure(store, options.files)


if __name__ == "__main__":
    main()
