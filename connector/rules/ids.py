"""A type for each kind of id, so that one cannot be passed for another."""

from typing import NewType

# The ledger's own numbers, unique across all chats.
RequestId = NewType("RequestId", int)
ThreadId = NewType("ThreadId", int)
PostId = NewType("PostId", int)
RunId = NewType("RunId", int)

# A chat's own id with the chat's name in front, as the configuration writes it: "slack:U123".
PersonId = NewType("PersonId", str)
ChannelId = NewType("ChannelId", str)


def person_id(chat: str, sender: str) -> PersonId:
    return PersonId(f"{chat}:{sender}")


def channel_id(chat: str, channel: str) -> ChannelId:
    return ChannelId(f"{chat}:{channel}")
