"""Checks on Claude Code's transcript files. `Transcript.mark` is the id of the last message."""

import glob
import mmap
from collections.abc import Mapping
from pathlib import Path

from connector.ports import Transcript
from connector.system.environment import home

MAX_BYTES = 500_000_000  # loading a larger one risks the machine's memory at every turn


def config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or home(env) / ".claude")


def find(transcript: Transcript, config: Path) -> Path:
    """The newest copy in that configuration folder. Raises `FileNotFoundError`."""
    copies = config.glob(f"projects/*/{glob.escape(transcript.id)}.jsonl")
    if files := [*filter(Path.is_file, copies)]:
        return max(files, key=lambda file: file.stat().st_mtime)
    raise FileNotFoundError(transcript.id)


def fault(transcript: Transcript, config: Path) -> str | None:
    """Why the transcript cannot be resumed, or None. Claude Code would accept a stale one."""
    try:
        file = find(transcript, config)
    except (FileNotFoundError, ValueError):
        return "it is missing"
    try:
        return _fault_in(file, transcript.mark)
    except OSError as error:
        return f"it cannot be read: {error.strerror}"


def _fault_in(file: Path, mark: str | None) -> str | None:
    size = file.stat().st_size
    if size == 0:
        return "it is empty"
    if size > MAX_BYTES:
        return "it is too large"
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as content:
        if mark and content.rfind(mark.encode()) < 0:
            return "it lacks the last finished turn"
    return None
