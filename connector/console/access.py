"""Where the console listens and the token that opens it, in a file for the operator alone."""

import json
import re
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path

from connector.system.files import write_private

HOST = "127.0.0.1"
_FILE = "console.json"


@dataclass(frozen=True, slots=True)
class Access:
    token: str
    port: int | None  # None if that run serves no console
    pid: int  # of the run that wrote it

    @property
    def link(self) -> str:
        return f"http://{HOST}:{self.port}/?token={self.token}"


def read(state_dir: Path) -> Access | None:
    try:
        found = Access(**json.loads((state_dir / _FILE).read_bytes()))
        has_port = found.port is None or (isinstance(found.port, int) and 0 < found.port < 2**16)
        return found if has_port and re.fullmatch(r"[\w-]{32,}", found.token, re.ASCII) else None
    except (OSError, ValueError, TypeError):
        return None


def token_for(state_dir: Path) -> str:
    """The last run's token, or a new one. Reusing it lets an open page outlast a restart."""
    earlier = read(state_dir)
    return earlier.token if earlier else secrets.token_urlsafe(32)


def write(state_dir: Path, access: Access) -> None:
    write_private(state_dir / _FILE, f"{json.dumps(asdict(access))}\n".encode())
