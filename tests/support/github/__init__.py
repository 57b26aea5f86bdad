"""A stand-in for GitHub, written from its documentation, and people who use it."""
