"""The processes of a running Fluxo."""
