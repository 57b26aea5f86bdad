"""The settings that decide a request's fate.

Each run stores its policy in the ledger, and every check in every process reads that copy. So a
worker or a command can never judge by a file that the run has not loaded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from typing import Any, Self

from connector.rules.controls import Controls
from connector.rules.ids import ChannelId, PersonId, RunId, channel_id, person_id


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    allow: frozenset[PersonId] = frozenset()
    allow_from: str = ""  # where that list is written, as the operator would look for it
    granted: frozenset[PersonId] = frozenset()  # allowed besides, and never admins or approvers
    ignores_grants: bool = False
    admins: frozenset[PersonId] = frozenset()
    tell_refused: bool = False
    approvers: frozenset[PersonId] = frozenset()
    bots: frozenset[PersonId] = frozenset()  # that may ask, and do nothing else
    with_credentials: frozenset[PersonId] = frozenset()
    schedules: frozenset[PersonId] = frozenset()  # their senders
    served: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by chat; empty means all
    channel_allow: Mapping[ChannelId, Sequence[PersonId]] = field(default_factory=dict)
    agent: str = "echo"
    channel_agent: Mapping[ChannelId, str] = field(default_factory=dict)
    channel_login: Mapping[ChannelId, str] = field(default_factory=dict)  # see `login_for`
    # The ids that each channel's name in the configuration stands for, the present one first.
    channel_ids: Mapping[ChannelId, Sequence[str]] = field(default_factory=dict)
    pulling: frozenset[str] = frozenset({"attached"})  # agents that take their work themselves
    # The fields of `Controls`, by channel. "" stands for all other channels.
    controls: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    projects: Mapping[str, str] = field(default_factory=dict)  # their folders, by channel likewise

    # What the chats can do, for processes that have no adapter to ask.
    edit_interval: Mapping[str, float] = field(default_factory=dict)
    reacts: frozenset[str] = frozenset()
    carries_files: frozenset[str] = frozenset()
    mails_posts: frozenset[str] = frozenset()
    reads_channel: frozenset[str] = frozenset()
    follow_ups: frozenset[str] = frozenset()

    catch_up: timedelta = timedelta(hours=4)
    grace: timedelta = timedelta(minutes=1)
    resume: bool = True
    resume_window: timedelta = timedelta(hours=12)
    resume_limit: int = 8
    resume_attempts: int = 3
    timeout: timedelta = timedelta(hours=1)
    context: str = "all"
    channel_context: int = 0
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

    @property
    def allowed(self) -> frozenset[PersonId]:
        return self.allow | self.granted

    def allows(self, chat: str, channel: str, sender: str) -> bool:
        person = person_id(chat, sender)
        listed = person in self.allow or person in self.granted
        return person in self.schedules or (listed and self.is_open(chat, channel, sender))

    def is_open(self, chat: str, channel: str, sender: str) -> bool:
        """Has the channel no list of its own, or one with this sender?"""
        narrowed = self.channel_allow.get(self.table_of(chat, channel))
        return narrowed is None or person_id(chat, sender) in narrowed

    def is_approver(self, person: PersonId) -> bool:
        return person in self.approvers and person in self.allow

    def admins_in(self, chat: str) -> list[str]:
        """The chat's own ids for them."""
        prefix = person_id(chat, "")
        here = (each for each in self.admins & self.allow if each.startswith(prefix))
        return sorted(each.removeprefix(prefix) for each in here)

    def allows_bot(self, chat: str, channel: str, sender: str) -> bool:
        """A channel that has a list of its own must name the bot too."""
        return person_id(chat, sender) in self.bots and self.is_open(chat, channel, sender)

    def serves(self, chat: str, channel: str) -> bool:
        channels, names = self.served.get(chat), self.names_of(chat, channel)
        return not channels or any(channel_id(chat, each) in names for each in channels)

    def agent_for(self, chat: str, channel: str) -> str:
        return self.channel_agent.get(self.table_of(chat, channel), self.agent)

    def login_for(self, chat: str, channel: str) -> str:
        """Name the login that the channel's agent works under. A hold belongs to one login."""
        return self.channel_login.get(self.table_of(chat, channel), self.agent_for(chat, channel))

    def names_of(self, chat: str, channel: str) -> list[ChannelId]:
        """List what the configuration may call a channel: its id, and then its names."""
        names = (name for name, ids in self.channel_ids.items() if channel in ids)
        return [channel_id(chat, channel), *sorted(n for n in names if n.startswith(f"{chat}:"))]

    def table_of(self, chat: str, channel: str) -> ChannelId:
        """Return the key of the channel's table in `[channels]`, or its id if it has none."""
        names = self.names_of(chat, channel)
        tables = (n for n in names if n in self.channel_agent or n in self.channel_allow)
        return next(tables, names[0])

    def channel_named(self, chat: str, name: str) -> str:
        """Return the present id of a channel that the configuration names."""
        return next(iter(self.channel_ids.get(channel_id(chat, name), ())), name)

    def controls_in(self, chat: str, channel: str) -> Controls:
        stored = self.controls.get(self.table_of(chat, channel)) or self.controls.get("", {})
        return Controls(**stored)

    def project_in(self, chat: str, channel: str) -> str | None:
        names = (*self.names_of(chat, channel), "")
        return next((self.projects[name] for name in names if name in self.projects), None)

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
