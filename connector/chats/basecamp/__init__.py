"""Basecamp, through its official SDK.

A channel is a project or a Ping. A thread is a recording with its comments, or a whole Campfire.
The feed holds only pointers: `polling` and `live` store them, `reading` follows them, and `posting`
answers.
"""

from pathlib import Path

from connector.chats.basecamp.approval import AgentLogin, connect_agent
from connector.chats.basecamp.chat import BasecampChat
from connector.chats.basecamp.signin import sign_in
from connector.clock import Clock
from connector.config.basecamp import BasecampSettings
from connector.ports import Chat, Notes

__all__ = ["AgentLogin", "connect_agent", "open_chat"]


def open_chat(settings: BasecampSettings, *, notes: Notes, clock: Clock, folder: Path) -> Chat:
    return BasecampChat(settings, sign_in(settings, notes, clock, folder), clock)
