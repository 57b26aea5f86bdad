"""Where settings come from: flags beat `CONNECTOR_*` variables, which beat the file.

Every command imports this module, so it stays free of pydantic. `loading` reads the settings.
"""

import difflib
import getpass
import os
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import platformdirs

from connector.errors import UsageError

PREFIX = "CONNECTOR_"
_TYPESET = frozenset("\u00a0\u2018\u2019\u201c\u201d")  # they come with copying from a web page

_LOCATION_KEYS = ("state_dir", "database")


@dataclass(frozen=True, slots=True)
class Locations:
    state_dir: Path
    ledger: Path | str  # a SQLite file, or a PostgreSQL URL


@dataclass(frozen=True, slots=True)
class Sources:
    config: Path | None = None
    state_dir: Path | None = None
    flags: Mapping[str, Any] = field(default_factory=dict)  # shaped like the file
    only_flags: bool = False  # ignore the file and the variables
    fixed: Locations | None = None

    def pinned(self) -> Self:
        """Keep today's locations, whatever is written to the file while the process lives."""
        return replace(self, fixed=self.locations())

    @property
    def named_file(self) -> Path | None:
        named = self.config or os.environ.get(f"{PREFIX}CONFIG")
        return expanded(named).absolute() if named else None

    @property
    def file(self) -> Path:
        """The configuration file. Only the default one need not exist."""
        return self.named_file or platformdirs.user_config_path("connector") / "config.toml"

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
        """Find the state folder and the ledger, without loading pydantic or the other settings."""
        if self.fixed:
            return self.fixed
        in_file = {} if self.only_flags else self.from_file()
        for key in in_file.keys() - _LOCATION_KEYS:
            if difflib.get_close_matches(key.lower(), _LOCATION_KEYS, cutoff=0.75):
                # Passing over a misspelt key would open the wrong ledger.
                raise UsageError(f"{self.file}: {unknown_key((key,), _LOCATION_KEYS)}")
        state_dir, database = (self._location(key, in_file) for key in _LOCATION_KEYS)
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

    def _location(self, key: str, in_file: Mapping[str, Any]) -> str:
        value = in_file.get(key, "")
        if (variable := os.environ.get(PREFIX + key.upper())) is not None and not self.only_flags:
            value = from_here(variable)
        if key == "state_dir" and self.state_dir:
            return from_here(str(self.state_dir))
        if not isinstance(value := self.flags.get(key, value), str):
            raise UsageError(f"{key}: must be text in quotes")
        return value.strip()


def from_here(text: str) -> str:
    """Make a path from a flag or a variable absolute. A URL stays as it is."""
    return text if "://" in text or not text else str(expanded(text).absolute())


def expanded(path: str | Path) -> Path:
    """Expand a leading "~". Unlike `Path.expanduser`, leave an unknown "~name" as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def own_name() -> str:
    """Return this user's login name, or its number where it has none, as in a container."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


def unknown_key(path: tuple[str, ...], valid: Collection[str]) -> str:
    nearest = difflib.get_close_matches(path[-1].lower(), valid, n=1, cutoff=0)
    suggestion = f"; the nearest valid one is {'.'.join((*path[:-1], nearest[0]))}" if valid else ""
    return f"{'.'.join(path)}: unknown key{suggestion}"
