"""Which entries are new.

An entry has up to four names: its id, its link, its content, and its content with its date. Its identity is
the first name that no two entries of the feed have ever shared, and it is new if that name was never seen.
All names of a new entry are stored, since an id may turn out to be shared only when the next entry comes.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime

from fluxo.db.keys import digest
from triggers.kinds.feed.entries import Entry
from triggers.polling.backlog import UNDATED
from triggers.polling.store import Store

_SHARED = "shared"


def new_entries(entries: Sequence[Entry], store: Store) -> Iterator[tuple[str, Entry]]:
    """Yield the new entries with their identities, oldest first. Each is put in the store just before."""
    named = {_names(entry): entry for entry in _oldest_first(entries)}  # one that is listed twice counts once
    uses = Counter(name for names in named for name in set(names))
    known = store.get_many(uses)
    marked = {name for name, stored in known.items() if stored.value == _SHARED}
    shared = marked | {name for name, count in uses.items() if count > 1}
    for names, entry in named.items():
        identity = next((name for name in names if name not in shared), names[-1])
        is_new = identity not in known
        for name in names:
            if name in shared and name not in marked:
                store.put(name, _SHARED)
            elif is_new and name not in known:
                store.put(name)
        if is_new:
            yield identity, entry


def _names(entry: Entry) -> tuple[str, ...]:
    files = [enclosure.url for enclosure in entry.enclosures]
    content = digest(entry.link, entry.title, entry.summary, entry.content, *files)
    # The date comes last, because some feeds write the time of the request there.
    dated = f"dated:{digest(content, entry.published).hex}" if entry.published else None
    return tuple(name for name in (entry.id, entry.link, f"content:{content.hex}", dated) if name)


def _oldest_first(entries: Sequence[Entry]) -> list[Entry]:
    """Sort entries by date, else from the bottom up: an entry without a date follows the one below it."""
    dated: list[tuple[datetime, Entry]] = []
    for entry in reversed(entries):
        dated.append((entry.published or (dated[-1][0] if dated else UNDATED), entry))
    return [entry for _, entry in sorted(dated, key=lambda pair: pair[0])]
