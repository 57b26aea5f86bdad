"""Every setting, with its default. `config.example.toml` explains them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    NonNegativeInt,
    PositiveInt,
    PrivateAttr,
    SecretStr,
    ValidationError,
    create_model,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from connector import plugins
from connector.config.agent import AgentTable, Channel, Table, table_path
from connector.config.cluster import ClusterSettings
from connector.config.sandbox import SandboxSettings
from connector.config.schedule import ScheduleSettings
from connector.ports.settings import (
    CONFIG_FOLDER,
    AgentSettings,
    ChatSettings,
    Duration,
    Interval,
    Names,
    Section,
    Size,
)
from connector.rules.policy import Policy
from connector.rules.secrets import Secrets, among

_DEFAULT = Policy()

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _email(text: str) -> str:
    if text and not re.fullmatch(r"[^\s<>@]+@[^\s<>@]+", text):
        raise ValueError("must be an address alone, such as ana@example.org")
    return text


class Handoff(Section):
    catch_up: Duration = _DEFAULT.catch_up
    grace: Duration = _DEFAULT.grace


class Resume(Section):
    enabled: bool = _DEFAULT.resume
    window: Interval = _DEFAULT.resume_window
    limit: NonNegativeInt = _DEFAULT.resume_limit
    attempts: PositiveInt = _DEFAULT.resume_attempts


class Person(Section):
    email: Annotated[str, AfterValidator(_email)] = ""  # for the commits that they ask for
    env: dict[str, SecretStr] = Field(default_factory=dict)


class Approvals(Section):
    enabled: bool = _DEFAULT.approvals
    timeout: Interval = _DEFAULT.approval_timeout


class Limits(Section):
    request_text: Size = _DEFAULT.max_text
    context: NonNegativeInt = _DEFAULT.max_context
    attachment: Size = _DEFAULT.max_attachment
    files: NonNegativeInt = _DEFAULT.max_files
    output: Size = _DEFAULT.max_output
    waiting: PositiveInt = _DEFAULT.max_waiting
    rally: PositiveInt = _DEFAULT.max_rally


class Spend(Section):
    per_request: Dollars | None = None
    per_person_per_day: Dollars | None = None
    per_day: Dollars | None = None


class Memory(Section):
    min_fraction: Annotated[float, Field(ge=0, le=1)] = 0.1
    min_available: Size = 4 * 2**30


class Supervise(Section):
    frozen_after: Interval = timedelta(minutes=1)


class Console(Section):
    enabled: bool = True
    port: Annotated[int, Field(ge=0, le=65535)] = 8765


class Settings(BaseSettings, Section):
    """Made by `loading.load`, which names the sources."""

    model_config = SettingsConfigDict(case_sensitive=True, validate_default=False)

    state_dir: str = ""  # these two are read through `Sources.locations`
    database: SecretStr | None = None
    allow: Names | None = None
    allow_bots: Names = ()
    admins: Names = ()
    approvers: Names = ()
    tell_refused: bool = False
    follow_ups: bool = True
    retention: Interval = timedelta(days=30)
    log_json: bool = False

    handoff: Handoff = Field(default_factory=Handoff)
    resume: Resume = Field(default_factory=Resume)
    agent: AgentTable = Field(default_factory=AgentTable)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    chat: dict[str, ChatSettings] = Field(default_factory=dict)
    channels: dict[str, Channel] = Field(default_factory=dict)
    people: dict[str, Person] = Field(default_factory=dict)
    approvals: Approvals = Field(default_factory=Approvals)
    limits: Limits = Field(default_factory=Limits)
    spend: Spend = Field(default_factory=Spend)
    memory: Memory = Field(default_factory=Memory)
    supervise: Supervise = Field(default_factory=Supervise)
    console: Console = Field(default_factory=Console)
    cluster: ClusterSettings = Field(default_factory=ClusterSettings)
    schedule: tuple[ScheduleSettings, ...] = ()

    _folder: Path = PrivateAttr(default_factory=lambda: CONFIG_FOLDER.get(Path.cwd()))

    @field_validator("chat", mode="before")
    @classmethod
    def _checked_by_plugins(cls, tables: object) -> object:
        """Check each `[chat.NAME]` with its own plug-in's class. No other plug-in is imported."""
        if not isinstance(tables, dict):
            return tables
        fields: dict[str, Any] = {}
        for name in sorted(tables.keys() & plugins.chats.names()):
            fields[name] = plugins.chats.load(name).settings
            # Only to catch a crash. Mistakes are reported below, for all chats at once.
            with plugins.chats.blaming(name), suppress(ValidationError):
                fields[name].model_validate(tables[name])
        return dict(create_model("Chats", __base__=Section, **fields).model_validate(tables))

    @property
    def chats(self) -> dict[str, ChatSettings]:
        """The chats to serve: those configured, or else the default one."""
        return self.chat or {plugins.DEFAULT_CHAT: ChatSettings()}

    @property
    def agent_tables(self) -> dict[str, Table]:
        """The tables that choose an agent, by channel. "" stands for all other channels."""
        return {"": self.agent, **self.channels}

    def kind_in(self, channel: str) -> str:
        own = self.channels.get(channel, Channel())
        return own.kind if "kind" in own.model_fields_set else self.agent.kind

    def agent_in(self, channel: str) -> AgentSettings:
        """Lay the channel's keys over `[agent]`, and validate those that its agent reads."""
        own = self.channels.get(channel, Channel())
        values = self.agent.written() | own.written() | {"env": self.agent.env | own.env}
        section: type[AgentSettings] = plugins.agents.load(self.kind_in(channel)).settings
        token = CONFIG_FOLDER.set(self._folder)
        try:
            return section.model_validate(
                {k: values[k] for k in values if k in section.model_fields}
            )
        finally:
            CONFIG_FOLDER.reset(token)

    def sandbox_in(self, channel: str) -> SandboxSettings:
        """Lay the keys of the channel's `sandbox` table over `[sandbox]`."""
        own = self.channels.get(channel, Channel()).sandbox
        return self.sandbox.model_copy(update={k: getattr(own, k) for k in own.model_fields_set})

    def ignored(self) -> list[str]:
        """Describe each setting that is there, but that its agent does not read."""
        return [
            f"the {self.kind_in(channel)} agent ignores {'.'.join((*table_path(channel), key))}"
            for channel, table in self.agent_tables.items()
            for key in table.ignored_by(self.kind_in(channel))
            if table.written().get(key)
        ]

    def credentials_of(self, person: str) -> dict[str, str]:
        env = self.people.get(person, Person()).env
        return {name: value.get_secret_value() for name, value in env.items()}

    def chat_secrets(self) -> tuple[str, ...]:
        """List what no agent may see: the chats' tokens, and the database's URL."""
        return (*_secrets(self.chat), *_secrets(self.database))

    def secrets(self) -> Secrets:
        """List what no log and no chat may see, with the keys that agents inherit from us."""
        agents = tuple(map(self.agent_in, self.agent_tables))
        tables = [os.environ, *(a.env for a in agents), *map(self.credentials_of, self.people)]
        keys = (value for env in tables for value in among(env))
        return Secrets([*self.chat_secrets(), *_secrets(agents), *keys])


def _secrets(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel | dict):
        yield from _secrets(tuple(dict(value).values()))
    elif isinstance(value, tuple | list):
        for inner in value:
            yield from _secrets(inner)
