"""Console pages for contacts, audiences, imports and dead letters."""
