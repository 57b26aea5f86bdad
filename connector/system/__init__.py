"""The machine that we run on: its memory, the programs that we start, and our sign of life.

Nothing is imported here, so that the supervisor can use parts of it and stay small.
"""
