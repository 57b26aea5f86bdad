"""Measures the connector from outside. docs/benchmarks.md introduces the parts."""
