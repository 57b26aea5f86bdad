"""Log lines in the shape of `run`'s, without the memory that its logging library takes."""

import json
import os
import time
from contextlib import suppress


class Log:
    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json

    def __call__(self, level: str, event: str, **facts: object) -> None:
        timestamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        event = f"supervisor: {event}"
        if self._as_json:
            line = json.dumps({**facts, "event": event, "level": level, "timestamp": timestamp})
        else:
            pairs = (f"{name}={_plain(value)}" for name, value in facts.items())
            line = " ".join([timestamp, f"[{level}]", event, *pairs])
        with suppress(OSError):  # the terminal may be gone, or the disk full
            os.write(2, f"{line}\n".encode(errors="replace"))


def _plain(value: object) -> str:
    return repr(value) if isinstance(value, str) and " " in value else str(value)
