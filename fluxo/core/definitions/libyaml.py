"""Reads YAML with libyaml, which is several times as fast as ruamel.yaml.

Plain values get their types by ruamel.yaml's rules for YAML 1.2, so that `no` stays text. The syntax that libyaml
knows is that of 1.1, so a file that it refuses or could misread is left to ruamel.yaml.
"""

import re
from typing import Any

import yaml
from ruamel.yaml.resolver import implicit_resolvers
from yaml.composer import Composer
from yaml.resolver import BaseResolver

_MAY_DIFFER = re.compile(
    rb"""
    ^%                                              # a directive
    | (^|[\s\[{,:]) (!(?!=) | [&*][\w-]+\s*[?:%@`]) # a tag, or an anchor that libyaml would end early
    | \xc2\x85 | \xe2\x80[\xa8\xa9]                 # what only 1.1 takes for a line break
    | (?!\A)\xef\xbb\xbf | \0                       # a stray byte order mark, or UTF-16
    """,
    re.MULTILINE | re.VERBOSE,
)


class _Composer(Composer, BaseResolver):
    """libyaml's own composer has no limit on nesting, and would crash the process."""

    def __init__(self, content: bytes) -> None:
        Composer.__init__(self)
        BaseResolver.__init__(self)
        parser = yaml.CBaseLoader(content)
        self.check_event, self.peek_event, self.get_event = (
            parser.check_event,
            parser.peek_event,
            parser.get_event,
        )


for _versions, _tag, _pattern, _first in implicit_resolvers:
    if (1, 2) in _versions:
        _Composer.add_implicit_resolver(_tag, _pattern, _first)


def compose(content: bytes) -> Any:
    """Return the root, whose nodes have the attributes of ruamel.yaml's, or None to have that library try."""
    if not yaml.__with_libyaml__ or _MAY_DIFFER.search(content):
        return None
    try:
        return _Composer(content).get_single_node()
    except yaml.YAMLError:
        return None
