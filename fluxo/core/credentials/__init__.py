"""Typed secrets, encrypted at rest."""
