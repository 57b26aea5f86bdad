"""Wires settings, adapters and the pipeline into a running connector."""
