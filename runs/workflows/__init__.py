"""Workflows as they are defined, checked and versioned."""
