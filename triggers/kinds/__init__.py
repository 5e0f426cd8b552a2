"""One module, or one folder, per kind of trigger."""
