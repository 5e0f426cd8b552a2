"""Mail by IMAP, Gmail and Microsoft Graph. Each fetches the raw message, so all three give the same item."""

from triggers.kinds.mail import gmail, graph, imap

__all__ = ["gmail", "graph", "imap"]
