"""Triggers as they are written, checked and saved."""
