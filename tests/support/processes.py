"""The processes that a command started. Linux only."""

from contextlib import suppress
from pathlib import Path


def family(process):
    """Maps each living process in the command's session, orphans included, to its parent."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # it ended meanwhile
            state, parent, _group, session = path.read_bytes().rpartition(b")")[2].split()[:4]
            if int(session) == process.pid and state != b"Z":
                parents[int(path.parent.name)] = int(parent)
    return parents


def children(process):
    return [pid for pid, parent in family(process).items() if parent == process.pid]
