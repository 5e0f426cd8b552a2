"""Background work. The database holds it, and Celery tasks claim it; a message only says that there is some."""
