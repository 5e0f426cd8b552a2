"""The one poller of all polling kinds. `source` is what a kind implements; the rest serves it."""
