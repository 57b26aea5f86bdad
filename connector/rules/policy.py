"""The settings that decide a request's fate.

Each run stores its policy in the ledger, and every check in every process reads that copy. So a
worker or a command can never judge by a file that the run has not loaded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from typing import Any, Self

from connector.rules.ids import ChannelId, PersonId, RunId, channel_id, person_id


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    allow: frozenset[PersonId] = frozenset()
    approvers: frozenset[PersonId] = frozenset()
    with_credentials: frozenset[PersonId] = frozenset()
    schedules: frozenset[PersonId] = frozenset()  # their senders
    served: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by chat; empty means all
    channel_allow: Mapping[ChannelId, Sequence[PersonId]] = field(default_factory=dict)
    agent: str = "echo"
    channel_agent: Mapping[ChannelId, str] = field(default_factory=dict)
    pulling: frozenset[str] = frozenset({"attached"})  # agents that take their work themselves

    # What the chats can do, for processes that have no adapter to ask.
    edit_interval: Mapping[str, float] = field(default_factory=dict)
    reacts: frozenset[str] = frozenset()
    carries_files: frozenset[str] = frozenset()
    follow_ups: frozenset[str] = frozenset()

    catch_up: timedelta = timedelta(hours=4)
    grace: timedelta = timedelta(minutes=1)
    resume: bool = True
    resume_window: timedelta = timedelta(hours=12)
    resume_limit: int = 8
    resume_attempts: int = 3
    timeout: timedelta = timedelta(hours=1)
    context: str = "all"
    approvals: bool = True
    approval_timeout: timedelta = timedelta(minutes=15)

    max_text: int = 100_000
    max_context: int = 50
    max_attachment: int = 25_000_000
    max_files: int = 10
    max_output: int = 10_000_000
    max_waiting: int = 1000
    max_rally: int = 250
    cost_per_request: float | None = None
    cost_per_person_per_day: float | None = None
    cost_per_day: float | None = None

    def allows(self, chat: str, channel: str, sender: str) -> bool:
        person = person_id(chat, sender)
        narrowed = self.channel_allow.get(channel_id(chat, channel), self.allow)
        return person in self.schedules or (person in self.allow and person in narrowed)

    def serves(self, chat: str, channel: str) -> bool:
        channels = self.served.get(chat)
        return not channels or channel in channels

    def agent_for(self, chat: str, channel: str) -> str:
        return self.channel_agent.get(channel_id(chat, channel), self.agent)

    def to_json(self) -> dict[str, Any]:
        def plain(value: object) -> object:
            if isinstance(value, timedelta):
                return value.total_seconds()
            return sorted(value) if isinstance(value, frozenset) else value

        return {each.name: plain(getattr(self, each.name)) for each in fields(self)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        values = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        for each in fields(cls):
            if each.name in values and isinstance(each.default, timedelta):
                values[each.name] = timedelta(seconds=values[each.name])
            elif each.name in values and isinstance(each.default, frozenset):
                values[each.name] = frozenset(values[each.name])
        return cls(**values)


@dataclass(frozen=True, slots=True)
class Run:
    """One life of the `connector run` process."""

    id: RunId
    started_at: datetime
    policy: Policy
