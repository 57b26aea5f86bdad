"""The ports' behaviour suites, and the fakes that pass them. Needs the `testing` extra."""

# ruff: noqa: E402 (the suites are imported after their asserts are registered)

import pytest

pytest.register_assert_rewrite("connector.testing.chat_suite")  # failed asserts show their values

from connector.testing.chat_suite import (
    ChatSuite,
    EditsSuite,
    FilesSuite,
    InspectsSuite,
    ReactsSuite,
    RemoteChatSuite,
    ThreadsSuite,
)
from connector.testing.clock import FakeClock
from connector.testing.fake_chat import FakeChat, LoseResponse, Shown
from connector.testing.feed import MemoryFeed, MemoryNotes, address_of
from connector.testing.harness import ChatHarness
from connector.testing.world import BotPost, Said, World

__all__ = [
    "BotPost",
    "ChatHarness",
    "ChatSuite",
    "EditsSuite",
    "FakeChat",
    "FakeClock",
    "FilesSuite",
    "InspectsSuite",
    "LoseResponse",
    "MemoryFeed",
    "MemoryNotes",
    "ReactsSuite",
    "RemoteChatSuite",
    "Said",
    "Shown",
    "ThreadsSuite",
    "World",
    "address_of",
]
