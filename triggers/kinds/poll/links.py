"""The `Link` header of RFC 8288, as far as paging needs it."""

import re

_TARGET = re.compile(r"[\s,]*+<([^>]*+)>")
_PARAMETER = re.compile(r'\s*+;\s*+([^\s=;,]*+)\s*+(?:=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^";,]*+)))?')
_END_OF_LINK = re.compile(r"\s*+(?:,|\Z)")


def next_link(header: str) -> str | None:
    """Find the first link whose relation is `next`. Raises `ValueError` if one may hide in what cannot be read."""
    start = 0
    while target := _TARGET.match(header, start):
        position, parameters = target.end(), dict[str, str]()
        while found := _PARAMETER.match(header, position):
            # Only the first `rel` counts (section 3.3).
            parameters.setdefault(found[1].lower(), re.sub(r"\\(.)", r"\1", found[2] or found[3] or ""))
            position = found.end()
        if not _END_OF_LINK.match(header, position):
            break
        # With an anchor, the link is about something other than this page (section 3.2).
        if "next" in parameters.get("rel", "").lower().split() and not parameters.get("anchor"):
            return target[1].strip()
        start = position
    if "next" in header[start:].lower():
        raise ValueError("The Link header cannot be read.")
    return None
