"""What a sandboxed program may touch and reach, and how that is put to `srt`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

from connector.system.environment import API_KEYS, CERTIFICATE_FILES, matches

DEFAULT_MEMORY = 4 * 2**30

# The model's keys. Inside, each is a stand-in that `srt` swaps for the real one on its way out.
KEYS = (
    *(API_KEYS, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("AWS_BEARER_TOKEN_BEDROCK", "CODEX_ACCESS_TOKEN"),
)
AUTHORITY_FOLDER = "sandbox-authority"  # in the state folder
AUTHORITY_FILES = {"caCertPath": "certificate.pem", "caKeyPath": "key.pem"}  # by `srt`'s setting
# `srt` would let every sandbox on the machine share these.
_SHARED_BY_SRT = ("/tmp/claude", "/private/tmp/claude")


@dataclass(frozen=True, slots=True)
class Sandbox:
    """What is not `hidden` can be read, and only `write` can be written. The nearest rule wins."""

    enabled: bool = False
    program: str = "srt"
    memory: int = DEFAULT_MEMORY  # bytes
    hosts: tuple[str, ...] = ()  # each "name:port"
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    key_hosts: Mapping[str, str] = field(default_factory=dict)  # the one host that a key is for
    # Keys that the program can read from a pipe, each with the variable that names the descriptor.
    key_pipes: Mapping[str, str] = field(default_factory=dict)
    authority: Path | None = None  # the folder of `authority.make`, which may not be there

    def allowing(
        self,
        read: Iterable[Path] = (),
        write: Iterable[Path] = (),
        key_hosts: Mapping[str, str] | None = None,
    ) -> Self:
        """Add paths, and the model's host with the variables that hold keys for it."""
        key_hosts = {**self.key_hosts, **(key_hosts or {})}
        return replace(
            self,
            read=(*self.read, *read),
            write=(*self.write, *write),
            hosts=tuple(dict.fromkeys([*self.hosts, *key_hosts.values()])),
            key_hosts=key_hosts,
        )


class Access(Enum):
    HIDDEN = auto()
    READ = auto()
    WRITE = auto()


class Paths:
    """The file system as the sandbox shows it."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._rules = dict.fromkeys(map(real, sandbox.hidden), Access.HIDDEN)
        self._rules |= dict.fromkeys(map(real, sandbox.write), Access.WRITE)
        # The agent could point a link of its own at anything, so such a path grants nothing.
        self.read = [real(path) for path in sandbox.read if not self.has_agents_link(path)]
        self.write = [real(path) for path in sandbox.write if not self.has_agents_link(path)]
        self.hidden = [real(path) for path in sandbox.hidden]
        self._rules = dict.fromkeys(self.hidden, Access.HIDDEN)
        self._rules |= dict.fromkeys(self.write, Access.WRITE)

    def access(self, path: Path) -> Access:
        """Look up a real path, leaving the `read` list aside."""
        rules = (self._rules.get(each) for each in (path, *path.parents))
        return next(filter(None, rules), Access.READ)

    def has_agents_link(self, path: Path) -> bool:
        """Whether the way to `path` has a symbolic link in a folder that the agent can write."""
        links = filter(os.path.islink, (path, *path.parents))
        return any(self.access(real(link.parent)) is Access.WRITE for link in links)

    def is_agents(self, path: Path) -> bool:
        """Whether the agent can decide what is found at `path`."""
        return self.access(real(path)) is Access.WRITE or self.has_agents_link(path)

    def for_srt(self) -> dict[str, list[dict[str, object]]]:
        read = [path for path in self.read if os.path.exists(path)]  # noqa: PTH110 (never raises)
        read_only = [path for path in read if self.access(path) is Access.WRITE]
        # `srt` hides only what exists, so the agent must be kept from creating the rest.
        absent = [
            path
            for path in self.hidden
            if self.access(path.parent) is Access.WRITE and not path.exists()
        ]
        lists = {
            # On Linux, a readable folder makes a writable one in it read-only unless that is
            # hidden first. On macOS, what is hidden must then be made readable again.
            "denyRead": [*self.hidden, *self.write],
            "allowRead": [*(path for path in read if path not in read_only), *self.write],
            "allowWrite": self.write,
            "denyWrite": [*(path for path in read_only if path not in self.write), *absent],
        }
        return {
            key: [{"path": str(path), "literal": True} for path in dict.fromkeys(paths)]
            for key, paths in lists.items()
        }


def real(path: Path) -> Path:
    """Resolve a path. Unlike `Path.resolve`, do not raise on a loop of links."""
    return Path(os.path.realpath(path))


def keys_in(env: Mapping[str, str]) -> list[str]:
    return [name for name, value in env.items() if value and matches(name, KEYS)]


def srt_settings(sandbox: Sandbox, env: Mapping[str, str]) -> dict[str, Any]:
    """Build the contents of `srt`'s settings file, for a program with these variables."""
    network: dict[str, Any] = {"allowedDomains": sandbox.hosts, "deniedDomains": []}
    credentials: dict[str, Any] = {
        "files": [{"path": path, "mode": "deny"} for path in _SHARED_BY_SRT if Path(path).exists()]
    }
    hosts_for = {
        key: [sandbox.key_hosts[key]] if key in sandbox.key_hosts else sandbox.hosts
        for key in (keys_in(env) if sandbox.hosts else ())
    }
    if hosts_for:
        credentials["envVars"] = [
            {"name": key, "mode": "mask", "injectHosts": sorted(set(map(host_name, hosts)))}
            for key, hosts in hosts_for.items()
        ]
        keyed = {host for hosts in hosts_for.values() for host in hosts}
        # A model on another port, such as a local one, may not speak TLS.
        credentials["allowPlaintextInject"] = not all(host.endswith(":443") for host in keyed)
        # To swap a key, `srt` must open the TLS connection. It leaves the other hosts' alone.
        names = set(map(host_name, keyed))
        others = [
            pattern
            for pattern in dict.fromkeys(map(host_name, sandbox.hosts))
            if not any(name == pattern or fnmatchcase(name, pattern) for name in names)
        ]
        authorities = [env[name] for name in CERTIFICATE_FILES if env.get(name)]
        network["tlsTerminate"] = {"excludeDomains": others, "extraCaCertPaths": authorities}
        if (folder := sandbox.authority) and folder.exists():
            network["tlsTerminate"] |= {
                setting: str(folder / name) for setting, name in AUTHORITY_FILES.items()
            }
    return {"network": network, "filesystem": Paths(sandbox).for_srt(), "credentials": credentials}


def host_name(host: str) -> str:
    return host.rpartition(":")[0]
