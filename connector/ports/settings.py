"""The base classes of settings, and the kinds of value that they have."""

import ipaddress
import os
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import Annotated, ClassVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
)

from connector.rules.units import parse_duration, parse_size

# Where a relative `Location` starts. It is set while a configuration file is being read.
CONFIG_FOLDER: ContextVar[Path] = ContextVar("config_folder")


class Section(BaseModel):
    """A table of the configuration. An unknown key in it is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


def _positive(span: timedelta) -> timedelta:
    if not span:
        raise ValueError("must be longer than zero")
    return span


def _from_config_folder(path: Path) -> Path:
    # `Path.expanduser` would raise on an unknown "~name".
    return CONFIG_FOLDER.get(Path.cwd()) / os.path.expanduser(path)  # noqa: PTH111


def listed(value: object) -> object:
    """Split a list that a flag or a variable gave as one text with commas."""
    if isinstance(value, str | int):
        return [item for item in str(value).split(",") if item.strip()]
    return value


def _no_shell_string(value: object) -> object:
    if isinstance(value, str):
        raise ValueError('must be a list, such as ["my-agent", "--quiet"]; no shell reads it')
    return value


def _trimmed(value: object) -> object:
    return value.strip() if isinstance(value, str) else value


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _token(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value()
    if not text or not text.isascii() or not text.isprintable():
        raise ValueError("is empty or holds a character that no token has; copy it again")
    return secret


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a web address that starts with https://")
    if parts.username:
        raise ValueError("must not hold a user name or a password")
    return url


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
Interval = Annotated[Duration, AfterValidator(_positive)]
Size = Annotated[int, BeforeValidator(parse_size)]
Location = Annotated[Path, BeforeValidator(_trimmed), AfterValidator(_from_config_folder)]
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
Argument = Annotated[str, StringConstraints(strip_whitespace=False)]
Argv = Annotated[tuple[Argument, ...], BeforeValidator(_no_shell_string)]
Token = Annotated[SecretStr, BeforeValidator(_trimmed), AfterValidator(_token)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
AnyCase = BeforeValidator(_lowered)


class AgentSettings(Section):
    """The keys of `[agent]` that every agent has. A channel may set these, and a subclass's."""

    kind: Annotated[str, AnyCase] = "echo"
    workdir: Location = Field(default_factory=Path.cwd)
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    worktree: bool = False
    base: str = ""  # where a thread's branch starts, such as "origin/main"
    setup: Argv = ()


class ChatSettings(Section):
    """A `[chat.NAME]` table. A `Token` or other `SecretStr` in it reaches no log and no agent."""

    channels: Names = ()  # empty serves all that the bot is in
    follow_ups: bool = True

    # The keys that a reload applies, by opening the chat anew. The rest count as its sign-in.
    reloadable: ClassVar[tuple[str, ...]] = ("channels", "follow_ups")

    @property
    def spends_login(self) -> bool:
        """Whether signing in uses up the credential, so that the next must be kept in `Notes`."""
        return False
