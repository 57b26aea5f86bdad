"""Where settings come from: flags beat `CONNECTOR_*` variables, which beat the file."""

import difflib
import getpass
import json
import os
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from connector.errors import UsageError

_PREFIX = "CONNECTOR_"
_TYPESET = frozenset("\u00a0\u2018\u2019\u201c\u201d")  # they come with copying from a web page

# `Settings`' own keys, known here without loading it. A test holds the two equal.
TOP_KEYS = frozenset(
    {
        *("state_dir", "database", "allow", "approvers", "follow_ups", "retention", "log_json"),
        *("handoff", "resume", "agent", "chat", "channels", "people", "approvals", "limits"),
        *("spend", "memory", "supervise", "console", "schedule", "cluster"),
    }
)


@dataclass(frozen=True, slots=True)
class Locations:
    state_dir: Path
    ledger: Path | str  # a SQLite file, or a PostgreSQL URL


@dataclass(frozen=True, slots=True)
class Sources:
    config: Path | None = None
    state_dir: Path | None = None
    flags: Mapping[str, Any] = field(default_factory=dict)  # shaped like the file

    @property
    def named_file(self) -> Path | None:
        named = self.config or os.environ.get(f"{_PREFIX}CONFIG")
        return expanded(named).absolute() if named else None

    @property
    def file(self) -> Path:
        """Only the default one need not exist."""
        return self.named_file or platformdirs.user_config_path("connector") / "config.toml"

    def merged(self) -> dict[str, Any]:
        flags = dict(self.flags)
        if self.state_dir:
            flags["state_dir"] = str(expanded(self.state_dir).absolute())
        values = self.from_file()
        for key in values.keys() - TOP_KEYS:
            raise UsageError(f"{self.file}: {unknown_key((key,), TOP_KEYS)}")
        return _overlaid(_overlaid(values, from_environment()), flags)

    def from_file(self) -> dict[str, Any]:
        try:
            text = self.file.read_text(encoding="utf-8-sig")
            return tomllib.loads(text)
        except FileNotFoundError:
            if self.named_file is None:
                return {}
            problem = "there is no such file. `connector init` writes one."
        except OSError as error:
            problem = f"cannot be read: {error.strerror}."
        except UnicodeDecodeError:
            problem = "is not UTF-8 text. Save it as UTF-8."
        except tomllib.TOMLDecodeError as error:
            problem = f"is not valid TOML: {error}."
            if not _TYPESET.isdisjoint(text):
                problem += " Retype its curly quotes or no-break spaces as plain ones."
        except RecursionError:
            problem = "is nested too deeply to be a configuration."
        raise UsageError(f"{self.file}: {problem}")

    def locations(self) -> Locations:
        """Enough to find the ledger, without the cost of checking every setting."""
        values = self.merged()
        state_dir, database = (_text(values, key) for key in ("state_dir", "database"))
        folder = self.file.parent
        state = (
            folder / expanded(state_dir) if state_dir else platformdirs.user_state_path("connector")
        )
        if database.startswith(("postgresql://", "postgres://")):
            return Locations(state, database)
        database = database.removeprefix("sqlite:///")
        if "://" in database:
            raise UsageError("database: must be a postgresql:// URL or the path of a SQLite file")
        return Locations(state, folder / expanded(database) if database else state / "ledger.db")


def expanded(path: str | Path) -> Path:
    """Unlike `Path.expanduser`, this leaves alone a "~name" that is nobody's."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def own_name() -> str:
    """Who we are in the local chat. A container's user may have only a number."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


def unknown_key(path: tuple[str, ...], valid: Collection[str]) -> str:
    nearest = difflib.get_close_matches(path[-1].lower(), valid, n=1, cutoff=0)
    suggestion = f"; the nearest valid one is {'.'.join((*path[:-1], nearest[0]))}" if valid else ""
    return f"{'.'.join(path)}: unknown key{suggestion}"


def from_environment() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, text in sorted(os.environ.items()):
        keys = name.removeprefix(_PREFIX).split("__")
        # A lone word that is no setting is someone else's variable, such as CONNECTOR_REQUEST.
        if not name.startswith(_PREFIX) or (len(keys) == 1 and keys[0].lower() not in TOP_KEYS):
            continue
        value: Any = text
        if text.lstrip().startswith(("[", "{")) and not name.endswith("PASSWORD"):
            try:
                value = json.loads(text)
            except ValueError as error:
                raise UsageError(f"{name}: is not valid JSON: {error}") from None
        if keys[0].lower() in ("state_dir", "database") or keys[-1].lower() == "workdir":
            value = text if "://" in text or not text else str(expanded(text).absolute())
        for parent, key in reversed([*zip(["", *keys], keys, strict=False)]):
            value = {key if parent.lower() == "env" else key.lower(): value}
        values = _overlaid(values, value)
    return values


def _overlaid(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    values = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, Mapping) and isinstance(values.get(key), Mapping)
        values[key] = _overlaid(values[key], value) if both_tables else value
    return values


def _text(values: Mapping[str, Any], key: str) -> str:
    value = values.get(key, "")
    if not isinstance(value, str):
        raise UsageError(f"{key}: must be text in quotes")
    return value.strip()
