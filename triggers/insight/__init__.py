"""Explain, test, backtest and replay."""
