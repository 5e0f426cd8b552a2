"""The sections of the file that the core owns."""
