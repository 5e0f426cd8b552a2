"""What releases offered, as text files in `released/` whose lines read `subject: word word word`.

Fluxo may offer more subjects and more words than a file lists, and never fewer.
With FLUXO_RECORD_COMPATIBILITY set, what it offers now is added to the files. Nothing is ever taken out.
"""

import os
from pathlib import Path

RELEASED = Path(__file__).with_name("released")
RECORDING = "FLUXO_RECORD_COMPATIBILITY" in os.environ


def read(name):
    lines = (RELEASED / f"{name}.txt").read_text().splitlines()
    return {subject: set(words.split()) for subject, _, words in (line.partition(":") for line in lines)}


def lost(name, offered):
    """List what the file of this name holds and `offered`, a map of subjects to their words, lacks."""
    if RECORDING:
        _record(name, offered)
    released = read(name)
    assert released, f"{name}.txt is empty."
    return [subject for subject in released if subject not in offered] + [
        f"{subject}: {word}"
        for subject, words in released.items()
        for word in sorted(words - set(offered.get(subject, words)))
    ]


def _record(name, offered):
    (path := RELEASED / f"{name}.txt").touch()
    facts = read(name)
    for subject, words in offered.items():
        facts.setdefault(subject, set()).update(words)
    path.write_text("".join(" ".join([f"{key}:", *sorted(facts[key])]) + "\n" for key in sorted(facts)))
