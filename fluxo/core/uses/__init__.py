"""What depends on what: the one mechanism behind Used by, renaming, and the warnings before a save or a removal.

`reading` finds the names and expressions in a definition, by the hints of its settings models, so a package's
actions and kinds need to add nothing. `mentions` says which thing each of them means, and `graph` holds the
mentions of a whole organization. Upper layers add their own sorts of thing, and what their tables have at stake.
"""
