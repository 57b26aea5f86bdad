"""Finds the installed chats and agents by their entry points. Each is imported on first use."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from connector.errors import ConnectorError, UsageError
from connector.ports import AgentPlugin, ChatError, ChatPlugin

P = TypeVar("P")

DEFAULT_CHAT = "local"  # on when no other is configured. Its people are this machine's users


@dataclass(frozen=True)
class Registry(Generic[P]):
    kind: str
    group: str
    descriptor: type[P]

    def names(self) -> list[str]:
        """List what is installed, importing none of it."""
        return sorted({entry.name.lower() for entry in _installed(self.group)})

    def load(self, name: str) -> P:
        """Import one plug-in. Raises `UsageError` if it is missing, ambiguous or broken."""
        with self.blaming(name) as entry:
            plugin = entry.load()
            if not isinstance(plugin, self.descriptor):
                raise TypeError(f"{entry.value} is no connector.ports.{self.descriptor.__name__}")
            return plugin

    def built_in(self) -> list[str]:
        """List those that come with the connector."""
        return [e.name for e in _installed(self.group) if e.module.startswith("connector.")]

    def working(self) -> dict[str, P]:
        """Import every plug-in, leaving out the broken ones."""
        found = {}
        for name in self.names():
            with suppress(UsageError):
                found[name] = self.load(name)
        return found

    @contextmanager
    def blaming(self, name: str) -> Iterator[EntryPoint]:
        """Turn a crash in a plug-in's code into a `UsageError` that names the plug-in."""
        entry = self._entry(name)
        try:
            yield entry
        except (ConnectorError, ChatError):
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(
                f"The {self.kind} plug-in {name!r}, from {_package(entry)}, is broken "
                f"({type(error).__name__}: {error}). Upgrade or reinstall that package, or take "
                f"the {self.kind} out of the configuration."
            ) from error

    def _entry(self, name: str) -> EntryPoint:
        found = [entry for entry in _installed(self.group) if entry.name.lower() == name]
        if not found:
            raise UsageError(
                f"No {self.kind} named {name!r} is installed. Install its package, or choose one "
                f"of: {', '.join(self.names()) or 'none, so reinstall the connector itself'}."
            )
        if len(found) > 1:
            packages = " and ".join(sorted(map(_package, found)))
            raise UsageError(f"{packages} each add the {self.kind} {name!r}. Uninstall one.")
        return found[0]


chats: Registry[ChatPlugin[Any]] = Registry("chat", "connector.chats", ChatPlugin)
agents: Registry[AgentPlugin[Any]] = Registry("agent", "connector.agents", AgentPlugin)


@cache
def _installed(group: str) -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=group))


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.value
