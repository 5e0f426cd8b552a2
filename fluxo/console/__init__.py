"""The admin site that the console is built on, and the code that limits each page to one organization."""
