"""Measures the connector from outside. docs/benchmarks.md has the method."""
