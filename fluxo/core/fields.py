"""Released migrations import these fields from here."""

from fluxo.db.fields import JsonText, SafeText

__all__ = ["JsonText", "SafeText"]
