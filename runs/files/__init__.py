"""The files that steps make. Their bytes are rows of their own, and a result holds only a key."""
