"""The console's frame: the admin site, and what keeps each page within one organization."""
