"""Basecamp, through its official SDK.

A channel is a project or a Ping. A thread is a recording with its comments, or a whole Campfire.
The feed holds only pointers: `polling` and `live` store them, `reading` follows them, and `posting`
answers. `watching` hears what becomes of a request, and `boosts` what is put on a question.
"""
