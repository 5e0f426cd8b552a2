"""Alarms, health and metrics."""
