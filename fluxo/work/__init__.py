"""Background work. The database holds it; the broker only wakes the workers that claim it."""
