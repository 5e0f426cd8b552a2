"""A file that a release took still applies, and means the same."""

import json
import re

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from ruamel.yaml import YAML

from tests.compatibility import facts

pytestmark = pytest.mark.once

FILES = [facts.RELEASED / "every-key.yaml", facts.RELEASED / "every-key-2.yaml"]
_SORTS = {"Kinds of trigger": "kind", "Actions": "action", "Credentials": "credential"}


def leaves(value, path=()):
    """Yield each value with its path. A list's length counts as a value."""
    if isinstance(value, list):
        yield path, f"{len(value)} elements"
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        yield path, repr(value)
        return
    yield path, "present"
    for key, inner in value.items():
        yield from leaves(inner, (*path, key))


def key_file():
    """Make up a Google service account. Saving one checks that its key can sign."""
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    return json.dumps({"client_email": "robot@example.com", "private_key": key.decode()})


def _as_released(default):
    """The release wrote the same duration as PT30S, and the same size in bytes."""
    if re.fullmatch(r"\d+MB", default):
        return int(default[:-2]) * 1024**2
    return f"PT{default.upper()}" if re.fullmatch(r"\d+[smh]", default) else default


def reference(stack):
    """Map each kind, action and credential type to its keys, their choices, and `key=default`."""
    offered = {}
    for line in stack.run("reference").stdout.splitlines():
        if line.startswith("## "):
            sort = _SORTS.get(line[3:], line[3:])
        elif line.startswith("### "):
            words = offered[f"{sort} {line[4:].strip('`')}"] = set()
        elif row := re.match(r"\| (\*\*)?`([\w.]+)`\** \|(.*?)\| `?(.*?)`? \|", line):
            required, key, value, default = row.groups()
            words |= {key, *(f"{key}/{choice}" for choice in re.findall(r"`(\S+?)`", value))}
            # The default of a map only repeats those of its keys, and would change with a new one.
            if not required:
                words.add(
                    f"{key}={'' if default.startswith('{') else _as_released(default)}".replace(" ", "")
                )
    return offered


def test_no_key_or_choice_is_lost_and_no_default_changes(stack):
    assert facts.lost("file-keys", reference(stack)) == []


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_released_file_applies_and_exports_with_the_same_meaning(stack, file):
    stack.env |= {"FLUXO_FOLDER_ROOTS": "/srv/inbox", "SHOP_KEY": "made-up", "ROBOT_KEY": key_file()}
    stack.run("apply", file)
    exported, recorded = stack.run("export", "every-key").stdout, file.with_suffix(".exported.yaml")
    if facts.RECORDING and not recorded.exists():
        recorded.write_text(exported)
    then, now = (set(leaves(YAML(typ="safe").load(text))) for text in (recorded.read_text(), exported))
    assert then - now == set()

    stack.run("apply", recorded, "--prune")
    assert stack.run("export", "every-key").stdout == exported


def settings_in(file):
    document = YAML(typ="safe").load(file)
    steps = [step for flow in document["workflows"].values() for step in flow["steps"] if "action" in step]
    yield from ((f"kind {each['kind']}", each.get("with", {})) for each in document["triggers"].values())
    yield from ((f"action {each['action']}", each["with"]) for each in steps)
    yield from ((f"credential {each['type']}", each) for each in document["credentials"].values())


def test_the_released_files_have_every_key_of_every_kind_action_and_credential_type():
    used = {
        (subject, ".".join(map(str, path)))
        for file in FILES
        for subject, settings in settings_in(file)
        for path, _ in leaves(settings)
    }
    released = {(subject, word) for subject, words in facts.read("file-keys").items() for word in words}
    assert {each for each in released if not re.search("[=/]", each[1])} - used == set()
