"""The sign of life that `run` leaves for the supervisor.

Only the standard library is used, since the supervisor imports this.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PULSE_INTERVAL = 2.0  # seconds
_FILE = "pulse.json"


class Pulse(NamedTuple):
    pid: int
    beat: int  # differs each time, and means nothing else: the reader keeps its own time
    stalled: list[str]  # the loops that have stopped turning


def write_pulse(state_dir: Path, stalled: list[str]) -> None:
    """Write the pulse, in place so that it works on a full disk. Never raises."""
    line = json.dumps(Pulse(os.getpid(), time.monotonic_ns(), stalled)._asdict())
    with suppress(OSError):
        descriptor = os.open(state_dir / _FILE, os.O_WRONLY | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "w") as file:
            file.write(line + "\n")
            file.truncate()


def read_pulse(state_dir: Path) -> Pulse | None:
    """The last pulse, whoever left it. None if there is none, or it is being written."""
    try:
        return Pulse(**json.loads((state_dir / _FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
