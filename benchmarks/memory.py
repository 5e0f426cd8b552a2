"""The memory of running processes, in MB. Linux only."""

import re
from contextlib import suppress
from pathlib import Path

from tests.support.processes import family


def resident(process):
    """Summed over the process and all that it started."""
    return sum(_sizes("VmRSS", [process]))


def peak(*processes, command=""):
    """Of the largest among these and all that they started, with `command` in its command line."""
    return max(_sizes("VmHWM", processes, command))


def _sizes(field, processes, command=""):
    for folder in (Path(f"/proc/{pid}") for process in processes for pid in family(process)):
        with suppress(OSError):  # it ended meanwhile
            if command in (folder / "cmdline").read_text():
                for kilobytes in re.findall(rf"{field}:\s*(\d+)", (folder / "status").read_text()):
                    yield int(kilobytes) / 1024
