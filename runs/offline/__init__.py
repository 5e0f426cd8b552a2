"""Runs workflows in memory, for tests and backtests. It is the worker's interpreter, with other effects."""
