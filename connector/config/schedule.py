import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Self

from pydantic import field_validator, model_validator

from connector import plugins
from connector.ports.settings import ChatSettings, Section
from connector.rules.schedule import Cron


class ScheduleSettings(Section):
    name: str = ""
    cron: str
    timezone: str = ""  # the machine's
    channel: str  # "chat:channel"; the prefix is optional when one chat is configured
    prompt: str

    @field_validator("name")
    @classmethod
    def _is_a_label(cls, name: str) -> str:
        if len(name) > 100 or any(character < " " for character in name):
            raise ValueError("must be one line of at most 100 characters")
        return name

    @field_validator("cron")
    @classmethod
    def _fires(cls, line: str) -> str:
        Cron.parse(line)
        return " ".join(line.lower().split())

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        return str(_zone(name)) if name else name

    @field_validator("prompt")
    @classmethod
    def _says_something(cls, prompt: str) -> str:
        if not prompt:
            raise ValueError("is empty; say what the agent should do")
        return prompt

    @model_validator(mode="after")
    def _has_a_zone_and_a_name(self) -> Self:
        _zone(self.timezone)
        if self.name:
            return self
        content = ascii((self.cron, self.timezone, self.channel, self.prompt)).encode()
        return self.model_copy(update={"name": hashlib.sha256(content).hexdigest()[:8]})

    @property
    def times(self) -> Cron:
        return Cron.parse(self.cron, _zone(self.timezone))


def check_together(
    schedules: Sequence[ScheduleSettings], chats: Mapping[str, ChatSettings]
) -> None:
    """Check that names are unique and that each channel is served. Raises `ValueError`."""
    for name, count in Counter(each.name for each in schedules).items():
        if count > 1:
            raise ValueError(f"schedule.name: {count} are named {name!r}; give each its own name")
    for number, schedule in enumerate(schedules):
        chat, _, channel = schedule.channel.partition(":")
        key = f"schedule.{number}.channel"
        if chat not in chats:
            raise ValueError(f"{key}: is in {chat}, but there is no [chat.{chat}]")
        plugin, served = plugins.chats.load(chat), chats[chat].channels
        is_name = plugin.channel_name.matches if plugin.channel_name else lambda text: False
        if not plugin.channel.matches(channel) and not is_name(channel):
            example = f"{chat}:{plugin.channel.example}"
            raise ValueError(f'{key}: {channel!r} is not an id, such as "{example}"')
        # Only the chat knows whether a name and an id are the same channel.
        if served and (channel or chat) not in served and not any(map(is_name, (channel, *served))):
            raise ValueError(f"{key}: {channel} is not served; add it to chat.{chat}.channels")


def _zone(name: str) -> tzinfo:
    import zoneinfo

    import tzlocal

    try:
        return zoneinfo.ZoneInfo(name) if name else tzlocal.get_localzone()
    except (KeyError, ValueError, OSError):
        for known in zoneinfo.available_timezones():
            if known.lower() == name.lower().replace(" ", "_"):
                return zoneinfo.ZoneInfo(known)
    wrong = f"{name!r} is not a time zone" if name else "this machine's time zone is unknown"
    raise ValueError(f'{wrong}; set `timezone` to one such as "Europe/Berlin" or "UTC"')
