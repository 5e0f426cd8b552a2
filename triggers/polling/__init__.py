"""The one poller of all kinds that look. `source` is what a kind implements; the rest serves it."""
