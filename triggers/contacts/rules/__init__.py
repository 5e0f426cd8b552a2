"""Rules: triggers whose events are about a contact."""
