"""Every known trouble at once, beside one healthy trigger whose slowest call must stay under a second."""
