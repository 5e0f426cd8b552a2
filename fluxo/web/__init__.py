"""The ASGI side of the web process. Its event loop waits for callers, and threads do the work."""
