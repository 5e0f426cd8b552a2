from argparse import ArgumentParser
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from django.core.management import CommandError

from fluxo.core.definitions.files import Files
from fluxo.core.management.base import FluxoCommand
from fluxo.db.fields import for_terminal
from fluxo.schema.problems import Problem, Refused
from triggers.testing.runner import run_tests

# A test's name, its seconds, and its failures in words.
Case = tuple[str, float, str]


class Command(FluxoCommand):
    help = "Run the tests in YAML or JSON files, with no database, network or secrets."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", metavar="PATH", type=Path, nargs="+", help="a file, or a folder of them")
        parser.add_argument("--junit", metavar="FILE", type=Path, help="also write a JUnit XML report")

    def handle(self, *, paths: list[Path], junit: Path | None, **options: Any) -> None:
        try:
            cases = _cases(Files(paths))
        except Refused as refusal:
            _write_junit(junit, [("the files", 0, _printable(str(refusal)))])
            raise CommandError(f"No test was run.\n{_printable(str(refusal))}") from None
        for name, _, failures in cases:
            self.stdout.write(f"FAILED {name}\n{failures}" if failures else f"ok     {name}")
        _write_junit(junit, cases)
        if failed := sum(bool(failures) for *_, failures in cases):
            raise CommandError(f"{failed:,} failed, {len(cases) - failed:,} passed.")
        self.stdout.write(f"{len(cases):,} passed.")


def _cases(files: Files) -> list[Case]:
    def located(problems: list[Problem]) -> list[str]:
        return [files.locate(problem.as_json()).replace(": \n", ":\n") for problem in problems]

    try:
        outcomes = run_tests(files.data)
    except Refused as refusal:
        raise Refused(*files.in_order(refusal.problems)) from None
    if not outcomes:
        raise Refused("The files have no `tests`.")
    return [
        (
            for_terminal(each.name),
            each.seconds,
            "\n".join("  " + _printable(text).replace("\n", "\n    ") for text in located(each.failures)),
        )
        for each in outcomes
    ]


def _printable(text: str) -> str:
    return "\n".join(map(for_terminal, text.split("\n")))


def _write_junit(path: Path | None, cases: list[Case]) -> None:
    if path is None:
        return
    counts = {"tests": str(len(cases)), "failures": str(sum(bool(failures) for *_, failures in cases))}
    report = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(report, "testsuite", counts, name="fluxo")
    for name, seconds, failures in cases:
        case = ElementTree.SubElement(suite, "testcase", name=name, classname="fluxo", time=f"{seconds:.3f}")
        if failures:
            ElementTree.SubElement(case, "failure", message=failures.split("\n")[0].strip()).text = failures
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(report).write(path, encoding="utf-8", xml_declaration=True)
