"""Contacts from CSV or a workbook: one pass surveys the whole file, and a second previews or writes it in batches."""
