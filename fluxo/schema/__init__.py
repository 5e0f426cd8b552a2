"""Settings models, types and references, and the problems that checking them finds."""
