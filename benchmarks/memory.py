"""The memory of running processes, in MB. Linux only."""

import os
import re
from contextlib import suppress
from pathlib import Path


def resident(process):
    """Summed over the process and all that it started."""
    return sum(_sizes("VmRSS", [process]))


def peak(*processes, command=""):
    """Of the largest among these and all that they started, with `command` in its command line."""
    return max(_sizes("VmHWM", processes, command))


def _sizes(field, processes, command=""):
    sessions = {process.pid for process in processes}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it ended meanwhile
            if os.getsid(int(folder.name)) in sessions and command in (folder / "cmdline").read_text():
                for kilobytes in re.findall(rf"{field}:\s*(\d+)", (folder / "status").read_text()):
                    yield int(kilobytes) / 1024
