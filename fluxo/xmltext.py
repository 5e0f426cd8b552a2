"""XML as data that is all text.

The root element is the data. A child is a field under its local name, and a list if it is repeated; an
attribute is `@name`, text beside either is `#text`, and `xsi:nil` is null. Namespaces are dropped.
"""

import codecs
import re
from typing import Any
from xml.parsers import expat

from fluxo.decoding import MAX_DEPTH, TOO_DEEP, Malformed, Unreadable

TEXT = "#text"
_XSI = "http://www.w3.org/2001/XMLSchema-instance "
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]{1,40})["']""")
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def charset_of(body: bytes, charset: str | None) -> str | None:
    """RFC 7303 gives the order. Expat itself knows no multi-byte encoding besides Unicode's."""
    marked = next((name for mark, name in _MARKS.items() if body.startswith(mark)), None)
    declared = _DECLARED.match(body[:300])
    return marked or charset or (declared[1].decode() if declared else None)


class _Builder:
    def __init__(self) -> None:
        # For each open element: its fields, its pieces of text, and whether it is nil.
        self.open: list[tuple[dict[str, Any], list[str], bool]] = [({}, [], False)]

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self.open) > MAX_DEPTH:
            raise Unreadable(TOO_DEEP)
        fields: dict[str, Any] = {}
        for key, value in attributes.items():
            if not key.startswith(_XSI):
                _add(fields, "@" + key.rpartition(" ")[2], value)
        self.open.append((fields, [], attributes.get(_XSI + "nil") in ("true", "1")))

    def text(self, piece: str) -> None:
        self.open[-1][1].append(piece)

    def end(self, name: str) -> None:
        fields, pieces, is_nil = self.open.pop()
        text = "".join(pieces)
        if fields and text.strip():
            fields[TEXT] = text
        _add(self.open[-1][0], name.rpartition(" ")[2], None if is_nil else fields or text)


def _add(fields: dict[str, Any], name: str, value: Any) -> None:
    if name not in fields:
        fields[name] = value
    elif isinstance(fields[name], list):
        fields[name].append(value)
    else:
        fields[name] = [fields[name], value]


def _refuse_dtd(*_: Any) -> None:
    raise Unreadable("XML with a DTD is refused. Leave out the <!DOCTYPE> line.")


def read(text: str) -> tuple[str, Any]:
    """The name of the root element, and its data."""
    parser, builder = expat.ParserCreate(namespace_separator=" "), _Builder()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _refuse_dtd
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.text
    try:
        parser.Parse(text, True)
    except (expat.ExpatError, UnicodeError) as error:
        raise Malformed(str(error)) from None
    return builder.open[0][0].popitem()
