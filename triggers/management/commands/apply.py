import os
from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from fluxo import jsontext
from fluxo.core.definitions.document import slug_in, unset_variables, with_environment
from fluxo.core.definitions.files import Files
from fluxo.core.management import remote
from fluxo.core.management.base import FluxoCommand
from fluxo.db.fields import for_terminal
from fluxo.schema.problems import Refused
from triggers.deploying import deploy


class Drift(CommandError):
    pass


class Command(FluxoCommand):
    help = "Create or update one organization from YAML or JSON files, all or nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", metavar="PATH", type=Path, nargs="+", help="a file, or a folder of them")
        parser.add_argument("--dry-run", action="store_true", help="print the changes without making them")
        parser.add_argument(
            "--check", action="store_true", help="as --dry-run, and exit with 1 if there are any"
        )
        parser.add_argument("--prune", action="store_true", help="remove what the files leave out")
        remote.add_url_argument(parser)

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except CommandError as error:
            if options["check"] and not isinstance(error, Drift):
                error.returncode = 2  # so that a script can tell a failure from drift
            raise

    def handle(self, *, paths: list[Path], dry_run: bool, check: bool, prune: bool, **options: Any) -> None:
        try:
            files = Files(paths)
        except Refused as refusal:
            raise CommandError(f"Nothing was changed.\n{refusal}") from None
        self._tell_of_empty(files, prune)
        document = with_environment(files.data, os.environ)
        try:
            result = self._deploy(document, options["url"], dry_run=dry_run or check, prune=prune)
        except Refused as refusal:
            located = map(for_terminal, files.in_order(refusal.problems))
            raise CommandError("\n".join(["Nothing was changed.", *located])) from None
        for warning in result["warnings"]:
            self.stderr.write(f"Warning: {for_terminal(files.locate(warning))}", self.style.WARNING)
        if check and not result["changes"] and (unset := unset_variables(document)):
            names = for_terminal(", ".join(unset))
            raise CommandError(f"Nothing else would change, but secrets could not be compared. Set {names}.")
        self.stdout.write("\n".join(map(for_terminal, _plan(result))) or "No changes.")
        if check and result["changes"]:
            raise Drift(f"Applying would make changes: {len(result['changes']):,}.")
        if dry_run and result["changes"]:
            self.stdout.write("This was a dry run: nothing was changed.")

    def _tell_of_empty(self, files: Files, prune: bool) -> None:
        """A command that failed leaves its output file empty, and pruning would remove all that it held."""
        for name in (for_terminal(str(file)) for file in files.empty):
            if prune:
                raise CommandError(
                    f"Nothing was changed.\n{name} is empty. To prune, remove it or put a comment in it."
                )
            self.stderr.write(f"Warning: {name} is empty.", self.style.WARNING)

    def _deploy(self, document: Any, url: str | None, **how: bool) -> Any:
        if not url:
            return deploy(document, actor=self.actor, **how)
        if not (slug := slug_in(document)):
            raise Refused("One of the files must have `organization`, with its `slug`.")
        return remote.call(
            url, slug, "apply", body=document, **{name: str(on).lower() for name, on in how.items()}
        )


def _plan(result: dict[str, Any]) -> Iterator[str]:
    for change in result["changes"]:
        yield f"{change['section']}.{change['slug']}: {change['summary']}"
        for value in change["values"]:
            yield f"  {value['path']}: {_shown(value['old'])} -> {_shown(value['new'])}"
        for edit in change["earlier"]:
            at = datetime.fromisoformat(edit["at"])
            yield f"  Earlier, by {edit['actor']} at {at:%Y-%m-%d %H:%M} UTC: {edit['summary']}"
    for backtest in result["backtests"]:
        yield f"Backtest of {backtest['trigger']}: {backtest['summary']}"
        yield from (f"  {line}" for line in backtest["details"])


def _shown(value: Any) -> str:
    return "(not set)" if value is None else jsontext.dumps(value)
