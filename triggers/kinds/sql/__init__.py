"""The kind `sql`: new and changed rows of a query."""
