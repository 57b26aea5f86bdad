"""Mention your coding agent in chat. It answers in the thread, once."""

__version__ = "0.1.0"
