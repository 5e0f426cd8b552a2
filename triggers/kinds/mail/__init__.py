"""Mail by IMAP, Gmail and Microsoft Graph. Each fetches the raw message, so all three give the same item."""
