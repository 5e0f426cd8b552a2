"""Recognizes a `File` whose content is stored apart, for expressions and the masker alike."""

import re
from typing import Any

CONTENT, CONTENT_KEY = "content_base64", "content_key"
_KEY = re.compile("[0-9a-f]{32}")


def is_stored(value: Any) -> bool:
    key = value.get(CONTENT_KEY) if isinstance(value, dict) and CONTENT not in value else None
    return isinstance(key, str) and bool(_KEY.fullmatch(key))
