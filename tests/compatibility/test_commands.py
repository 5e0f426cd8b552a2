"""Every released command still takes its flags."""

import json
import re
import subprocess

import pytest

from tests.compatibility import facts
from tests.support.documents import webhook, workflow

pytestmark = pytest.mark.once

# One process asks the `fluxo` entry point for every help text, because a process each would be slow.
_ASK_FOR_HELP = """
import contextlib, importlib.metadata, io, json, sys

[entry] = importlib.metadata.entry_points(group="console_scripts", name="fluxo")
texts = {}
for command in sys.argv[1:]:
    sys.argv = ["fluxo", command, "--help"]
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        entry.load()()
    texts[command] = text.getvalue()
print(json.dumps(texts))
"""
_DJANGOS_OWN = {
    "--force-color",
    "--no-color",
    "--pythonpath",
    "--settings",
    "--traceback",
    "--verbosity",
    "default",
}


def flags_and_choices(text):
    """Prose can mention a flag that is gone, so only the usage and the list of options count."""
    usage = text.partition("\n\n")[0]
    options = " ".join(re.findall(r"^  (-\S.*?)(?:  |$)", text, re.MULTILINE))
    choices = ",".join(re.findall(r"\{([a-z,]+)\}", usage))
    found = {*re.findall(r"--[a-z][a-z-]*", f"{usage} {options}"), *filter(None, choices.split(","))}
    return found - _DJANGOS_OWN


def test_no_command_flag_or_choice_is_lost(stack):
    command = [stack.bin / "python", "-c", _ASK_FOR_HELP, *facts.read("commands")]
    texts = json.loads(subprocess.check_output(command, env=stack.env, cwd=stack.folder))
    offered = {name: flags_and_choices(text) for name, text in texts.items() if text.startswith("usage:")}
    assert facts.lost("commands", offered) == []


def test_commands_take_their_arguments_in_the_released_order(stack):
    stack.apply(
        channels={"shop": {"environment": "Production"}},
        workflows={"flow": workflow()},
        triggers={"hook": webhook()},
    )
    (stack.folder / "people.csv").write_text("code,points\nann,5\n")
    assert "Created 1" in stack.run("import", "acme", "shop", "people.csv", "--id-column", "code").stdout
    assert "A-3" in stack.run("explain", "acme", "hook", "--event", "A-3").stdout
    when = ("--timezone", "Asia/Bangkok", "--after", "2027-01-04T00:00", "--count", 2)
    times = stack.run("schedule", "0 6 * * *", *when).stdout.split()
    assert times == ["2027-01-04T06:00:00+07:00", "2027-01-05T06:00:00+07:00"]
    assert re.match(r"\d+\.\d+", stack.run("--version").stdout)
