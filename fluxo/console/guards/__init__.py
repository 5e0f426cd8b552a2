"""What protects every form from a second click, a second tab and a colleague's newer save.

`{% csrf_token %}` adds a ticket to the form (`tickets`). It names this showing of the form, so that a repeat has
no second effect (`repeats`); the organization that the page showed, which the console then works in; and the
edition of what the page showed, so that nobody's change is overwritten unseen (`stale`).
"""
