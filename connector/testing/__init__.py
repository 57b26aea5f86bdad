"""The ports' behaviour suites, and the fakes that pass them. Needs the `testing` extra."""

# ruff: noqa: E402 (the suites are imported after their asserts are registered)

import pytest

# So that failed asserts show their values.
pytest.register_assert_rewrite(
    "connector.testing.agent_suite",
    "connector.testing.chat_suite",
    "connector.testing.control_suites",
    "connector.testing.conversation_suites",
    "connector.testing.fault_suites",
)

from connector.testing.agent_suite import (
    AgentSuite,
    ConversationSuite,
    ProgramSuite,
    bare_environment,
)
from connector.testing.chat_suite import (
    ChatSuite,
    EditsSuite,
    FilesSuite,
    InspectsSuite,
    ListsChannelsSuite,
    ReactsSuite,
    RemoteChatSuite,
    ThreadsSuite,
)
from connector.testing.clock import FakeClock
from connector.testing.control_suites import ModelsSuite, PlansSuite, SteersSuite
from connector.testing.conversation_suites import (
    BotsSuite,
    ButtonsSuite,
    ChannelSuite,
    EarlierFilesSuite,
    HearsEditsSuite,
    HearsReactionsSuite,
    MentionsSuite,
    RepliesSuite,
    ScheduledSuite,
)
from connector.testing.fake_agent import FakeAgent, FakeTurn
from connector.testing.fake_chat import FakeChat, LoseResponse, Shown
from connector.testing.fault_suites import (
    BrokenChannelSuite,
    DeletedPostsSuite,
    NonsenseSuite,
    OutageSuite,
    RichMessagesSuite,
)
from connector.testing.feed import MemoryFeed, MemoryNotes, address_of
from connector.testing.harness import ChatHarness
from connector.testing.orphans import Orphans
from connector.testing.world import BotPost, Said, World

__all__ = [
    "AgentSuite",
    "BotPost",
    "BotsSuite",
    "BrokenChannelSuite",
    "ButtonsSuite",
    "ChannelSuite",
    "ChatHarness",
    "ChatSuite",
    "ConversationSuite",
    "DeletedPostsSuite",
    "EarlierFilesSuite",
    "EditsSuite",
    "FakeAgent",
    "FakeChat",
    "FakeClock",
    "FakeTurn",
    "FilesSuite",
    "HearsEditsSuite",
    "HearsReactionsSuite",
    "InspectsSuite",
    "ListsChannelsSuite",
    "LoseResponse",
    "MemoryFeed",
    "MemoryNotes",
    "MentionsSuite",
    "ModelsSuite",
    "NonsenseSuite",
    "Orphans",
    "OutageSuite",
    "PlansSuite",
    "ProgramSuite",
    "ReactsSuite",
    "RemoteChatSuite",
    "RepliesSuite",
    "RichMessagesSuite",
    "Said",
    "ScheduledSuite",
    "Shown",
    "SteersSuite",
    "ThreadsSuite",
    "World",
    "address_of",
    "bare_environment",
]
