"""The file's `tests`: triggers, policies and workflows together, in memory, on a clock that the test moves."""
