"""Takes runs from queued to finished."""
