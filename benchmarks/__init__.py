"""Measurements and the fault drill, on real processes over loopback. docs/benchmarks.md has the method."""
