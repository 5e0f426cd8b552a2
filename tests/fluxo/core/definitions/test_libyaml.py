"""The fast reader and the one that knows all of YAML 1.2 must agree."""

import random
from unittest.mock import patch

from fluxo.core.definitions import libyaml
from fluxo.core.definitions.yaml_file import Document
from fluxo.schema.problems import Refused
from tests.support.stack import ROOT

PIECES = [
    *(
        "a",
        "b: ",
        "- ",
        "\n",
        "\n  ",
        " ",
        ": ",
        ":",
        ", ",
        "[",
        "]",
        "{",
        "}",
        "?",
        "#",
        '"',
        "'",
        "|",
        ">-",
        "---",
    ),
    *(
        "no",
        "true",
        "~",
        "010",
        "0o7",
        "0x1F",
        "1_000",
        "1e3",
        "12:30",
        "2027-01-04",
        "=",
        "http://x/?a=b",
        "\\n",
    ),
    *("&x ", "*x", "&y", "<<: ", "!", "!!str ", "%", "é", "\r\n", "\x85", "\u2028", "\ufeff", "\t"),
]


def read(content):
    try:
        document = Document(content)
    except Refused:
        return None
    return repr(document.data), document.data and document.lines


def read_slowly(content):
    with patch.object(libyaml, "compose", return_value=None):
        return read(content)


def test_a_real_file_is_read_by_libyaml_to_the_same_values_and_lines():
    content = (ROOT / "tests/compatibility/released/every-key.yaml").read_bytes()
    assert libyaml.compose(content) and read(content) == read_slowly(content) is not None


def test_odd_text_that_ruamel_takes_means_the_same():
    chance, taken = random.Random(0), 0
    for _ in range(2000):
        frame = chance.choice(["%s", "k: %s", "k: [%s]", "k: {v: %s}", "k:\n  - %s\nz: 1"])
        content = (frame % "".join(chance.choices(PIECES, k=chance.randint(1, 5)))).encode()
        if libyaml.compose(content) and (expected := read_slowly(content)):
            assert read(content) == expected, content
            taken += 1
    assert taken > 200
