"""Connections to the users' own databases, for the action and the kind `sql`."""
