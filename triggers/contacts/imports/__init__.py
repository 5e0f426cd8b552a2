"""Contacts from CSV: one pass surveys the whole file, and a second writes it in batches."""
