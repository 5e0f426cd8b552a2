"""Decides what a run does next, from its version and its records alone.

Nothing here touches the database, performs an effect by itself or reads a clock that it was not given.
"""
