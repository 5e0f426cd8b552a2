"""The callers that wait for a response from the run that their call starts."""
