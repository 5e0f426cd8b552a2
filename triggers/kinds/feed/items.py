"""The {Item} that an entry becomes."""

from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

from fluxo.schema.specs import write_size
from triggers.kinds.feed.entries import Entry

# A link goes on into mail and chat, where `javascript:` or `data:` would be a hazard.
_SCHEMES = {"http", "https", "ftp", "magnet", "mailto"}


def item_of(entry: Entry, identity: str, base: str, max_content_size: int) -> dict[str, Any]:
    texts = {"summary": entry.summary, "content": entry.content or entry.summary}
    large = [name for name, text in texts.items() if text and _size(text) > max_content_size]
    omitted = f"The {' and the '.join(large)} passed max_content_size, {write_size(max_content_size)}."
    return {
        "id": identity,
        "title": entry.title,
        "link": _absolute(entry.link, base),
        **texts,
        **dict.fromkeys(large),
        "author": entry.author,
        "published": entry.published,
        "categories": entry.categories,
        "enclosures": [
            {"url": url, "content_type": each.content_type, "size": each.size}
            for each in entry.enclosures
            if (url := _absolute(each.url, base))
        ],
        "content_omitted": omitted if large else None,
    }


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _absolute(link: str | None, base: str) -> str | None:
    with suppress(ValueError):
        if link and urlsplit(url := urljoin(base, link)).scheme in _SCHEMES:
            return url
    return None
