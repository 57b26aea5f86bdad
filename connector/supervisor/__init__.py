"""The process that keeps a `run` alive.

It must outlive the shortage of memory that kills a `run`, so it uses the standard library alone.
"""
