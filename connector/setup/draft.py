"""The configuration that `init` is putting together, and its text."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from connector import plugins
from connector.config.sources import Sources
from connector.ports import Person
from connector.setup.report import printable

_ABOUT = {
    "kind": "which agent does the work",
    "command": "the program and its arguments; no shell reads it",
    "channel_context": "the channel's last messages, quoted to a request that opens a thread",
    "workdir": "where the agent works",
    "worktree": "a git worktree and a branch for each thread",
    "base": "fetched, and where each thread's branch starts",
    "enabled": "the agent then works unasked, and cannot reach your files or the chat tokens",
    "hosts": 'what else it may reach, such as "git.example.org:443"',
}


@dataclass(slots=True)
class Draft:
    file: Path
    top: dict[str, Any]  # `state_dir` and `database`, where they were given
    chat: str = plugins.DEFAULT_CHAT
    chat_settings: dict[str, Any] = field(default_factory=dict)
    allow: dict[str, str] = field(default_factory=dict)  # "chat:id" to name
    agent: dict[str, Any] = field(default_factory=dict)
    sandbox: dict[str, Any] = field(default_factory=dict)
    bot: Person = field(default=Person("the bot", "bot"))  # once it has signed in

    @property
    def first_step(self) -> str:
        """What to do in chat, once the connector runs."""
        template = plugins.chats.load(self.chat).first_step
        return printable(template.format(name=self.bot.name, id=self.bot.id))

    @property
    def sources(self) -> Sources:
        values = self.top | {"chat": {self.chat: self.chat_settings}, "agent": self.agent}
        values |= {"sandbox": self.sandbox, "allow": list(self.allow)}
        return Sources(self.file, flags=values, only_flags=True)

    def text(self) -> str:
        people = (f"    {_value(id)},  # {printable(name)}" for id, name in self.allow.items())
        lines = [
            "# Written by `connector init`. config.example.toml explains every setting, and",
            "# `connector doctor` checks them. Tokens in here are secrets: keep it to yourself.",
            "",
            *_table(self.top),
            "# Who may set the agent to work, by id. They can make it do whatever it can do.",
            "# After a change, run `connector reload`.",
            *("allow = [", *people, "]"),
            "",
            '# retention = "30d"  # then requests\' text, answers and files are removed',
            "",
            f"[chat.{self.chat}]",
            *_table(self.chat_settings),
            *_hints(
                self.chat_settings,
                channels="[]  # names or ids; empty serves all that the bot is in",
            ),
            "",
            "[agent]",
            *_table(self.agent),
            *_hints(
                self.agent,
                concurrency="4  # threads that are worked on at once",
                timeout='"1h"  # for one request',
                env='{ NAME = "value" }  # added to the few variables that the agent inherits',
            ),
        ]
        if self.sandbox:
            lines += ["", "[sandbox]", *_table(self.sandbox)]
            lines += _hints(self.sandbox, read="[]  # further paths, such as tools in your home")
        return "\n".join(lines) + "\n"


def _table(values: Mapping[str, Any]) -> list[str]:
    return [
        f"{key} = {_value(value)}" + (f"  # {_ABOUT[key]}" if key in _ABOUT else "")
        for key, value in values.items()
    ]


def _hints(values: Mapping[str, Any], **hints: str) -> list[str]:
    return [f"# {key} = {hint}" for key, hint in hints.items() if key not in values]


def _value(value: object) -> str:
    """Write a TOML value. Text, numbers, booleans and lists look the same as in JSON."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_value(each)}' for key, each in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
