"""Released migrations import `new_key` from here."""

from fluxo.db.keys import new_key

__all__ = ["new_key"]
