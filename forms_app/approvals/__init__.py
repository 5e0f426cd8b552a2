"""A step that waits for a person's yes or no."""
