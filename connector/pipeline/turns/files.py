"""A request's folder: attachments go in `in`, and what the agent leaves in `out` is sent."""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from connector.rules import wording
from connector.rules.message import File
from connector.rules.policy import Policy
from connector.rules.units import size

_NO_LINKS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


@dataclass(frozen=True, slots=True)
class Returned:
    files: list[File] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # Markdown, for the thread


def folder_for(state_dir: Path, request_id: int) -> Path:
    return state_dir / "files" / str(request_id)


def lay_out(folder: Path, attachments: Sequence[File], *, resumed: bool) -> list[Path]:
    """Write the attachments into a fresh folder. A resumed turn keeps what it had made."""
    shutil.rmtree(folder / "in" if resumed else folder, ignore_errors=True)
    (folder / "out").mkdir(parents=True, exist_ok=True)
    paths = []
    for number, file in enumerate(attachments, 1):
        path = folder / "in" / safe_name(file.name)
        path.parent.mkdir(exist_ok=True)
        while path.exists():
            path = path.with_name(f"{number}-{path.name}")
        path.write_bytes(file.content)
        paths.append(path)
    return paths


def safe_name(name: str) -> str:
    last = re.split(r"[/\\]", name)[-1]
    return re.sub(r"[^\w.-]+", "_", last)[-50:].lstrip(".-") or "file"


def collect(folder: Path, policy: Policy) -> Returned:
    """Read the plain files in `out`. No link in it, or to it, is followed."""
    returned = Returned()
    with contextlib.ExitStack() as opened:
        try:
            opened.callback(os.close, parent := os.open(folder, _NO_LINKS | os.O_DIRECTORY))
            opened.callback(os.close, out := os.open("out", _NO_LINKS, dir_fd=parent))
            names = sorted(entry.name for entry in os.scandir(out))
        except OSError:
            return returned
        for name in names[: policy.max_files]:
            try:
                returned.files.append(File(safe_name(name), _read(name, out, policy)))
            except (OSError, ValueError) as error:
                why = error if isinstance(error, ValueError) else "it is not a plain file"
                returned.problems.append(f"I did not send {wording.code(safe_name(name))}: {why}.")
    if len(names) > policy.max_files:
        returned.problems.append(f"I sent only {policy.max_files} files (`limits.files`).")
    return returned


def _read(name: str, out: int, policy: Policy) -> bytes:
    descriptor = os.open(name, _NO_LINKS, dir_fd=out)
    try:
        facts = os.fstat(descriptor)
        if not stat.S_ISREG(facts.st_mode) or facts.st_nlink > 1:
            raise ValueError("it is not a plain file")
        if facts.st_size > policy.max_attachment:
            raise ValueError(f"it is over {size(policy.max_attachment)} (`limits.attachment`)")
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return file.read(facts.st_size)
    finally:
        os.close(descriptor)


def tidy(folder: Path) -> None:
    """Remove the folder if it is empty. One with files stays until retention."""
    with contextlib.suppress(OSError):
        (folder / "out").rmdir()
        folder.rmdir()
