"""One alarm when a trouble begins, and one when it ends."""
